"""Counts and excerpts for messages."""

import re
from collections.abc import Sequence

_PREAMBLE = r"(?s)\A\s*<(system[\w-]*)>.*?</\1>\s*"
"""What an app that drives the client puts before the user's words."""


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(noun, count)}"


def truncated(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"


def shortened(text: str, width: int = 60) -> str:
    """Put the text on one line, and truncate it."""
    return truncated(" ".join(text.split()), width)


def listed(names: Sequence[str], limit: int = 8) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")


def prompt_title(text: str) -> str:
    """Return the start of a prompt on one line. A pasted document goes by its heading, without the line before it."""
    text = re.sub(_PREAMBLE, "", text[:8000], count=1) or text
    first, _, rest = text[:1000].strip().partition("\n")
    title = rest.lstrip() if first.rstrip().endswith(":") and rest.lstrip().startswith("# ") else f"{first}\n{rest}"
    return " ".join((title[2:].partition("\n")[0] if title.startswith("# ") else title).split())


def short_title(text: str, width: int = 60) -> str:
    return truncated(prompt_title(text), width)


def prompt_name(number: int, text: str = "") -> str:
    return f'prompt {number} ("{short_title(text)}")' if text else f"prompt {number}"


def run_is_for(prompt: int, text: str = "") -> str:
    return f"The run is for {prompt_name(prompt, text)}."
