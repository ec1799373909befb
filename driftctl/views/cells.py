"""Fits text into columns, by its width on a terminal."""

from rich.cells import cell_len, set_cell_size

from driftctl.text.decoding import printable


def clip(text: str, width: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= width else set_cell_size(text, max(0, width - 1)).rstrip() + "…"


def cell(text: str, width: int) -> str:
    return set_cell_size(clip(text, width), width)


def one_line(text: str) -> str:
    return " ".join(text[:1000].split())
