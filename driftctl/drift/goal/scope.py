"""Matches changes against a goal's scope and against what the goal rules out."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Set

from driftctl.model.goal import FileWork, Goal
from driftctl.text.words import content_words, count_stems

_MAX_TOP_WORDS = 8
_MIN_WORD_COUNT = 3


class Scope:
    def __init__(self, goal: Goal) -> None:
        patterns = [item for item in goal.scope if _is_pattern(item) or " " not in item]
        self.prose = [item for item in goal.scope if item not in patterns]
        """Items such as "the billing module", which add words to the goal but do not restrict paths."""
        self._inside = _matcher(patterns) if patterns else None
        paths = [item for item in goal.not_part if _is_pattern(item) and " " not in item]
        self._excluded_paths = {item: _matcher([item]) for item in paths}
        goal_words = content_words(" ".join([goal.text, *goal.scope, *(it.text for it in goal.requirements)])).keys()
        self._excluded_words = {it: content_words(it).keys() - goal_words for it in goal.not_part if it not in paths}

    def contains(self, path: str) -> bool | None:
        """Whether the path is in scope, or None if the goal names no paths."""
        return self._inside(path) if self._inside else None

    def find_exclusion(self, work: FileWork) -> str | None:
        """Return a ruled-out item that matches the path, new functions or top words. A mere mention is ignored."""
        if item := next((item for item, matches in self._excluded_paths.items() if matches(work.path)), None):
            return item
        if not self._excluded_words:
            return None
        names = name_stems(work)
        frequent = {stem for stem in top_words(work) if work.words[stem] >= _MIN_WORD_COUNT}
        for item, stems in self._excluded_words.items():
            if stems and (2 * len(stems & names) >= len(stems) or stems <= frequent.union(names)):
                return item
        return None


def name_stems(work: FileWork) -> Set[str]:
    """Return the stems in the file's path and in the names of its new functions."""
    return count_stems(" ".join([work.path, *(name for kind, name in work.functions if kind == "added")])).keys()


def top_words(work: FileWork) -> list[str]:
    return list(work.words)[:_MAX_TOP_WORDS]


def _is_pattern(item: str) -> bool:
    return bool(re.search(r"[/*\\]|\.\w+$", item)) and item.count(" ") < 2


def _matcher(items: Iterable[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines(pattern for item in items for pattern in _gitignore_patterns(item))
    return lambda path: spec.match_file(unicodedata.normalize("NFC", path))


def _gitignore_patterns(item: str) -> Iterator[str]:
    """Braces are expanded. Square brackets are literal, because `app/[slug]` is a folder."""
    if item.count("{") < 4 and (braces := re.search(r"\{([^{}]*,[^{}]*)\}", item)):
        for choice in braces[1].split(",")[:20]:
            yield from _gitignore_patterns(item[: braces.start()] + choice.strip() + item[braces.end() :])
    elif pattern := item.replace("\\", "/").replace("[", r"\[").replace("]", r"\]").rstrip("!"):
        # In a scope, `billing/*` means everything below the folder, as `billing` does.
        yield "**" if pattern in (".", "./", "/") else re.sub(r"^\./", "/", re.sub(r"(?<=/)\*$", "**", pattern))
