"""Recognizes differences that do not matter to a program: comments, layout and print lines."""

import re

from driftctl.model.source import FileKind, Source
from driftctl.text.fingerprints import content_lines

_PRINT = re.compile(
    r"(?:print|pprint|puts|pp?|echo|printf|println|var_dump|print_r|dbg|eprintln|breakpoint|debugger"
    r"|console\.(?:log|debug|dir|error|warn)|fmt\.Print\w*|log\.Print\w*|System\.(?:out|err)\.print\w*"
    r"|Console\.WriteLine|logg(?:er|ing)\.debug|std::c(?:out|err))(?:!?\(|\"|<<|$)"
)


def differs_only_in_trivia(
    undone: Source, restored: Source, undone_lines: range | None = None, restored_lines: range | None = None
) -> bool:
    """Whether going from `undone` to `restored` undoes only comments, layout and added print lines."""
    if not undone.raw:
        return False
    if undone.kind is not FileKind.CODE or restored.kind is not FileKind.CODE:
        return _normalize_text(undone) == _normalize_text(restored)
    old, new = _statements(undone, undone_lines), _statements(restored, restored_lines)
    kept = set(new)
    old = [it for it in old if it in kept or not _PRINT.match(it[1])]
    if len(undone_lines or undone.lines) != len(restored_lines or restored.lines) and len(old) == len(new):
        # A formatter adds parentheses around the expressions that it wraps.
        old, new = ([(width, text.replace("(", "").replace(")", "")) for width, text in side] for side in (old, new))
    if undone.language == "python" and [it[1] for it in old] == [it[1] for it in new]:
        return _nesting_depths(old) == _nesting_depths(new)
    return "".join(text for _, text in old) == "".join(text for _, text in new)


def _normalize_text(source: Source) -> tuple[str, list[int]]:
    """Return the text without comments or whitespace, and each line's depth in formats where indentation matters."""
    content = content_lines(source.path, source.text, imports=True)
    widths = [(len(source.lines[n]) - len(source.lines[n].lstrip()), text) for n, text in content]
    nesting = _nesting_depths(widths) if source.path.endswith((".yml", ".yaml", "Makefile")) else []
    return "".join("".join(text.split()) for _, text in content), nesting


def _statements(source: Source, lines: range | None) -> list[tuple[int, str]]:
    """Return the indentation and tokens of each line. A Python statement or a print call over several lines is one."""
    statements: list[tuple[int, str]] = []
    depth = 0
    for number in range(len(source.lines)) if lines is None else lines:
        if not (shape := source.code.shape_of(number)):
            continue
        line, text = source.lines[number], "".join(source.code.tokens_of(number))
        if depth > 0 and (source.language == "python" or _PRINT.match(statements[-1][1])):
            statements[-1] = (statements[-1][0], statements[-1][1] + text)
        else:
            statements.append((len(line) - len(line.lstrip()), text))
            depth = 0
        depth += sum(map(shape.count, "([{")) - sum(map(shape.count, ")]}"))
    return statements


def _nesting_depths(statements: list[tuple[int, str]]) -> list[int]:
    depths: list[int] = []
    widths: list[int] = []
    for width, _ in statements:
        widths = [*(outer for outer in widths if outer < width), width]
        depths.append(len(widths))
    return depths
