"""Boiling changes and files down to the words that the goal is measured by."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from driftctl.model.change import FileChange, FunctionChange
from driftctl.model.goal import FileWork
from driftctl.model.source import Nature, Source, is_own_writing
from driftctl.text.lexer import NAME as NAME_SHAPE
from driftctl.text.words import NAME, count_stems, stems_of_name

_WORDY = re.compile(r"[A-Za-z_]+\d{0,3}[A-Za-z_]*")
"""Unlike a hash."""
_FILES, _WORDS, _NAMES, _FUNCTIONS = 200, 400, 200, 40
"""A step is described by no more than this, however large it is."""


def describe_work(files: Sequence[FileChange], functions: Sequence[FunctionChange]) -> list[FileWork]:
    by_path: dict[str, list[FunctionChange]] = {}
    for change in functions:
        by_path.setdefault(change.function.path, []).append(change)
    largest = sorted(files, key=lambda file: (not is_own_writing(file.source), -len(file.added) - len(file.removed)))
    return [_describe(file, by_path.get(file.path, [])) for file in largest[:_FILES]]


def _describe(file: FileChange, functions: Sequence[FunctionChange]) -> FileWork:
    lines = list(_changed_lines(file))
    words = count_stems(
        "\n".join([*(source.lines[n] for source, n in lines), *(it.function.qualified for it in functions)])
    )
    # A goal to "export invoices" is not served by JavaScript's `export`.
    words -= count_stems(" ".join(token for source, n in lines for token in _keywords_on(source, n)))
    sides = [
        Counter(name for source, n in lines if source is side for name in _names_on(source, n))
        for side in (file.after, file.before)
    ]
    telling = [name for one, other in (sides, sides[::-1]) for name, _ in one.most_common() if name not in other][
        :_NAMES
    ]
    outer = sorted(functions, key=lambda it: it.function.nested)
    return FileWork(
        path=file.path,
        status=file.status,
        added=len(file.added),
        removed=len(file.removed),
        words=dict(words.most_common(_WORDS)),
        names=[*telling, *(name for name in sides[0] if name in sides[1])][:_NAMES],
        telling=len(telling),
        functions=[(it.fate, it.function.name) for it in outer[:_FUNCTIONS]],
        own=is_own_writing(file.source),
    )


def _keywords_on(source: Source, line: int) -> list[str]:
    pairs = zip(source.code.tokens_of(line), source.code.shape_of(line), strict=True)
    return [token for token, shape in pairs if not shape.isascii()]


def _names_on(source: Source, line: int) -> list[str]:
    """In text, only what is spelt like an identifier."""
    if source.nature is not Nature.CODE:
        return [
            name for name in NAME.findall(source.lines[line]) if len(stems_of_name(name)) > 1 and _WORDY.fullmatch(name)
        ]
    pairs = zip(source.code.tokens_of(line), source.code.shape_of(line), strict=True)
    return [token for token, shape in pairs if shape == NAME_SHAPE and len(token) > 2]


def _changed_lines(file: FileChange) -> Iterator[tuple[Source, int]]:
    for hunk in file.hunks:
        if file.after:
            yield from ((file.after, line) for line in hunk.new)
        if file.before:
            yield from ((file.before, line) for line in hunk.old)


def word_term(stem: str) -> str:
    return f"w{stem}"


def name_term(name: str) -> str:
    return f"n{name}"


def search_terms(source: Source) -> set[str]:
    """What the index knows a file by: its stems, and in code its names."""
    names = set(NAME.findall(source.text))
    stems = set().union(*map(stems_of_name, (*names, *NAME.findall(source.path))))
    return {*map(word_term, stems), *map(name_term, names if source.nature is Nature.CODE else ())}
