"""Reads the subset of Markdown that goal and plan files use."""

import re
import unicodedata

from driftctl.model.goal import ChecklistItem

_BULLET = re.compile(r"[\s>]*(?:[-*+•◦▪‣·–—]\s+|[-*+•](?=\[)|\(?\d{1,3}[.)]\s+)")
_FENCE_OR_RULE = re.compile(r"```|~~~|^[ \t]*[-=*_][-=*_ \t]*$", re.MULTILINE)
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\ufeff]")
"""Color codes and invisible characters in text pasted from a terminal or a web page."""
_CHECKBOX = re.compile(r"(?:\[\s*([xX✓✔]?)\s*\]|([☐⬜])|([☑☒✅]))\ufe0f?(?!\()\s*")


def prose_lines(text: str, *, keep_fenced: bool = False) -> list[str]:
    """Return the lines without comments, front matter, rules or code fences. Underlined headings get a `#`."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text)).replace("\xa0", " ")
    text = re.sub(r"\A---\n(?=\w+:)(?:.*\n)*?---\s*\n", "", text)
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text)
    lines = text.split("\n")
    if not _FENCE_OR_RULE.search(text):  # The parser takes longer to import than a snapshot to run.
        return lines
    from markdown_it import MarkdownIt

    for token in MarkdownIt("commonmark").disable(["inline", "code"]).parse(text):
        first, end = token.map or (0, 0)
        if token.type == "hr" or (token.type == "fence" and not keep_fenced):
            lines[first:end] = [""] * (end - first)
        elif token.type == "fence":
            lines[first:end] = ["" if line.strip().startswith(token.markup) else line for line in lines[first:end]]
        elif token.type == "heading_open" and token.markup in "=-":
            lines[end - 2 : end] = [f"# {lines[end - 2].strip()}", ""]
    return lines


def without_bullet(line: str) -> str | None:
    """Return the text of a list item, or None for any other line."""
    bullet = _BULLET.match(line)
    return line[bullet.end() :].strip() if bullet else None


def checklist_item(line: str) -> ChecklistItem | None:
    text = without_bullet(line) or line.strip()
    box = _CHECKBOX.match(text)
    if not box or not (label := text[box.end() :]):
        return None
    return ChecklistItem(" ".join(label.split()), bool(box[1] or box[3]))


def checklist(text: str) -> list[ChecklistItem]:
    return [item for line in prose_lines(text) if (item := checklist_item(line))]
