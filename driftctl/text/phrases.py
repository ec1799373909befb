"""Counts and excerpts for messages."""


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(noun, count)}"


def truncated(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"


def shortened(text: str, width: int = 60) -> str:
    """Put the text on one line, and truncate it."""
    return truncated(" ".join(text.split()), width)


def prompt_name(number: int, text: str = "", width: int = 60) -> str:
    return f'prompt {number} ("{shortened(text, width)}")' if text else f"prompt {number}"


def run_is_for(prompt: int, text: str = "") -> str:
    return f"The run is for {prompt_name(prompt, text)}."
