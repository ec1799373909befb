"""Fits text into columns, by its width on a terminal."""

import textwrap

from rich.cells import cell_len, chop_cells, set_cell_size

from driftctl.text.decoding import printable


def clip(text: str, width: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= width else set_cell_size(text, max(0, width - 1)).rstrip() + "…"


def cell(text: str, width: int) -> str:
    return set_cell_size(clip(text, width), width)


def wrap(line: str, width: int) -> list[str]:
    """Break a line at spaces. Each part keeps its indentation."""
    line = printable(line)
    indent = " " * min(len(line) - len(line.lstrip()), width // 2)
    parts = textwrap.wrap(line.lstrip(), width - len(indent), break_on_hyphens=False)
    return [indent + it for part in parts for it in chop_cells(part, width - len(indent))] or [""]


def one_line(text: str) -> str:
    return " ".join(text[:1000].split())
