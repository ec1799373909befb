"""The paths that a goal names, and what it rules out."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Set

from driftctl.model.goal import FileWork, Goal
from driftctl.text.words import content_words, count_stems

_MAIN_WORDS, _OFTEN = 8, 3


class Scope:
    def __init__(self, goal: Goal) -> None:
        named = [item for item in goal.scope if _is_pattern(item) or " " not in item]
        self.prose = [item for item in goal.scope if item not in named]
        """Such as "the billing module": words for the goal, and no fence."""
        self._inside = _matcher(named) if named else None
        self._paths_out = {item: _matcher([item]) for item in goal.not_part if _is_pattern(item) and " " not in item}
        wanted = content_words(" ".join([goal.text, *goal.scope, *(item.text for item in goal.requirements)])).keys()
        self._words_out = {
            item: content_words(item).keys() - wanted for item in goal.not_part if item not in self._paths_out
        }

    def holds(self, path: str) -> bool | None:
        """None if the goal names no paths."""
        return self._inside(path) if self._inside else None

    def rules_out(self, work: FileWork) -> str | None:
        """A passing mention is not enough: the words must name the change, or be what it is mostly about."""
        if item := next((item for item, matches in self._paths_out.items() if matches(work.path)), None):
            return item
        if not self._words_out:
            return None
        titles: Set[str] = count_stems(
            " ".join([work.path, *(name for fate, name in work.functions if fate == "added")])
        ).keys()
        main = {stem for stem, count in list(work.words.items())[:_MAIN_WORDS] if count >= _OFTEN}
        for item, stems in self._words_out.items():
            if stems and (2 * len(stems & titles) >= len(stems) or stems <= main.union(titles)):
                return item
        return None


def _is_pattern(item: str) -> bool:
    return bool(re.search(r"[/*\\]|\.\w+$", item)) and item.count(" ") < 2


def _matcher(items: Iterable[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines(pattern for item in items for pattern in _spellings(item))
    return lambda path: spec.match_file(unicodedata.normalize("NFC", path))


def _spellings(item: str) -> Iterator[str]:
    """Braces are expanded. Square brackets are taken as they stand, since `app/[slug]` is a folder."""
    if item.count("{") < 4 and (braces := re.search(r"\{([^{}]*,[^{}]*)\}", item)):
        for choice in braces[1].split(",")[:20]:
            yield from _spellings(item[: braces.start()] + choice.strip() + item[braces.end() :])
    elif pattern := item.replace("\\", "/").replace("[", r"\[").replace("]", r"\]").rstrip("!"):
        # In a scope, `billing/*` means all that is in the folder, as `billing` does.
        yield "**" if pattern in (".", "./", "/") else re.sub(r"^\./", "/", re.sub(r"(?<=/)\*$", "**", pattern))
