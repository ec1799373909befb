"""The paths that a goal names, and those that it rules out."""

import re
from collections.abc import Iterable, Iterator

from pathspec import GitIgnoreSpec

from driftctl.model.goal import Goal


class Scope:
    def __init__(self, goal: Goal) -> None:
        named = [item for item in goal.scope if _is_pattern(item) or " " not in item]
        self.prose = [item for item in goal.scope if item not in named]
        """Such as "the billing module": words for the goal, and no fence."""
        self._inside = _spec(named) if named else None
        self._ruled_out = {item: _spec([item]) for item in goal.not_part if _is_pattern(item) and " " not in item}

    def holds(self, path: str) -> bool | None:
        """None if the goal names no paths."""
        return self._inside.match_file(path) if self._inside else None

    def rules_out(self, path: str) -> str | None:
        return next((item for item, spec in self._ruled_out.items() if spec.match_file(path)), None)


def _is_pattern(item: str) -> bool:
    return bool(re.search(r"[/*\\]|\.\w+$", item)) and item.count(" ") < 2


def _spec(items: Iterable[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(pattern for item in items for pattern in _spellings(item))


def _spellings(item: str) -> Iterator[str]:
    """Braces are expanded. Square brackets are taken as they stand, since `app/[slug]` is a folder."""
    if braces := re.search(r"\{([^{}]*,[^{}]*)\}", item):
        for choice in braces[1].split(",")[:20]:
            yield from _spellings(item[: braces.start()] + choice.strip() + item[braces.end() :])
    elif pattern := item.replace("\\", "/").replace("[", r"\[").replace("]", r"\]").rstrip("!"):
        yield "**" if pattern in (".", "./", "/") else re.sub(r"^\./", "/", pattern)
