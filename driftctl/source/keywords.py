"""Extracts the words and names of changes, for comparison with the goal."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from operator import not_
from typing import NamedTuple

from driftctl.model.changes import FileChange, FunctionChange, once_per_change
from driftctl.model.goal import FileWork
from driftctl.model.source import Source, is_first_party
from driftctl.text.lexer import NAME as NAME_SHAPE
from driftctl.text.words import NAME, count_stems, stems_of_name

_NOT_A_HASH = re.compile(r"[A-Za-z_]+\d{0,3}[A-Za-z_]*")
_MAX_FILES, _MAX_WORDS, _MAX_NAMES, _MAX_FUNCTIONS = 200, 400, 200, 40
"""These limit the size of a step's summary."""


class _ChangedWords(NamedTuple):
    stems: Counter[str]
    keywords: Counter[str]
    names: Sequence[str]
    telling: int


def describe_work(files: Sequence[FileChange], functions: Sequence[FunctionChange]) -> list[FileWork]:
    by_path: dict[str, list[FunctionChange]] = {}
    for change in functions:
        by_path.setdefault(change.function.path, []).append(change)
    largest = sorted(files, key=lambda file: (not is_first_party(file.source), -len(file.added) - len(file.removed)))
    return [_describe(file, by_path.get(file.path, [])) for file in largest[:_MAX_FILES]]


@once_per_change
def changed_words(file: FileChange) -> _ChangedWords:
    new_text, new_keywords, new_names = _changed_text(file.after, [hunk.new for hunk in file.hunks])
    old_text, old_keywords, old_names = _changed_text(file.before, [hunk.old for hunk in file.hunks])
    one_sided = [name for name, _ in new_names.most_common() if name not in old_names]
    one_sided += [name for name, _ in old_names.most_common() if name not in new_names]
    names = [*one_sided, *(name for name in new_names if name in old_names)][:_MAX_NAMES]
    stems, keywords = count_stems(f"{new_text}\n{old_text}"), count_stems(new_keywords + old_keywords)
    return _ChangedWords(stems, keywords, names, min(len(one_sided), _MAX_NAMES))


def _describe(file: FileChange, functions: Sequence[FunctionChange]) -> FileWork:
    changed = changed_words(file)
    words = changed.stems.copy()
    words.update(count_stems("\n".join(it.function.qualified for it in functions)))
    words -= changed.keywords  # JavaScript's `export` keyword must not match a goal to "export invoices".
    outer_first = sorted(functions, key=lambda it: it.function.nested)
    return FileWork(
        path=file.path,
        status=file.status.value,
        added=len(file.added),
        removed=len(file.removed),
        words=dict(words.most_common(_MAX_WORDS)),
        names=changed.names,
        telling=changed.telling,
        functions=[(it.change_type.value, it.function.name) for it in outer_first[:_MAX_FUNCTIONS]],
        own=is_first_party(file.source),
    )


def _changed_text(source: Source | None, spans: Sequence[range]) -> tuple[str, str, Counter[str]]:
    """Return the text, the keywords and the identifiers on one side of a file's hunks."""
    text = "\n".join(line for span in spans for line in source.lines[span.start : span.stop]) if source else ""
    if not source or not source.language:  # Outside code, a word counts only if it is spelled like an identifier.
        words = Counter(NAME.findall(text))
        names = {word: n for word, n in words.items() if len(stems_of_name(word)) > 1 and _NOT_A_HASH.fullmatch(word)}
        return text, "", Counter(names)
    code = source.code
    parts = [slice(code.starts[span.start], code.starts[span.stop]) for span in spans]
    tokens, shapes = [it for part in parts for it in code.tokens[part]], "".join(code.shape[part] for part in parts)
    keywords = " ".join([*compress(tokens, map(not_, map(str.isascii, shapes))), ""])
    return text, keywords, Counter([it for it in compress(tokens, map(NAME_SHAPE.__eq__, shapes)) if len(it) > 2])
