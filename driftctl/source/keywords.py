"""Boiling changes and files down to the words that the goal is measured by."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from driftctl.model.changes import FileChange, FunctionChange
from driftctl.model.goal import FileWork
from driftctl.model.source import FileKind, Source, is_first_party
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
    largest = sorted(files, key=lambda file: (not is_first_party(file.source), -len(file.added) - len(file.removed)))
    return [_describe(file, by_path.get(file.path, [])) for file in largest[:_FILES]]


def _describe(file: FileChange, functions: Sequence[FunctionChange]) -> FileWork:
    came = _Lines(file.after, [hunk.new for hunk in file.hunks])
    went = _Lines(file.before, [hunk.old for hunk in file.hunks])
    words = count_stems("\n".join([came.text, went.text, *(it.function.qualified for it in functions)]))
    # A goal to "export invoices" is not served by JavaScript's `export`.
    words -= count_stems(" ".join([*came.keywords(), *went.keywords()]))
    sides = [came.names(), went.names()]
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
        functions=[(it.change_type, it.function.name) for it in outer[:_FUNCTIONS]],
        own=is_first_party(file.source),
    )


class _Lines:
    """One side of a file's hunks."""

    def __init__(self, source: Source | None, spans: Sequence[range]) -> None:
        self.text = "\n".join(line for it in spans for line in source.lines[it.start : it.stop]) if source else ""
        self._is_code = bool(source and source.language)
        self._tokens: Counter[tuple[str, str]] = Counter()
        if source and self._is_code:
            code = source.code
            for part in (slice(code.starts[it.start], code.starts[it.stop]) for it in spans):
                self._tokens.update(zip(code.tokens[part], code.shape[part], strict=True))

    def keywords(self) -> Iterator[str]:
        return (f"{token} " * count for (token, shape), count in self._tokens.items() if not shape.isascii())

    def names(self) -> Counter[str]:
        """In text, only what is spelt like an identifier."""
        if self._is_code:
            return Counter(
                {it: count for (it, shape), count in self._tokens.items() if shape == NAME_SHAPE and len(it) > 2}
            )
        counts = Counter(NAME.findall(self.text))
        return Counter(
            {it: count for it, count in counts.items() if len(stems_of_name(it)) > 1 and _WORDY.fullmatch(it)}
        )


def word_term(stem: str) -> str:
    return f"w{stem}"


def name_term(name: str) -> str:
    return f"n{name}"


def search_terms(source: Source) -> set[str]:
    """What the index knows a file by: its stems, and in code its names."""
    # Most words come many times, and splitting is far quicker than matching.
    names = set(NAME.findall(" ".join(set(source.text.split()))))
    stems = set().union(*map(stems_of_name, (*names, *NAME.findall(source.path))))
    return {*map(word_term, stems), *map(name_term, names if source.kind is FileKind.CODE else ())}
