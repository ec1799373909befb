"""Finding which folders in a transcript stand for the project: it may be from a worktree or another machine."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from driftctl.replay.edit import Action, Edit
from driftctl.replay.project_history import ProjectHistory
from driftctl.system.paths import folders_above

_SAMPLE, _MIN_SHARE = 30, 0.25
"""Files are renamed and rewritten over time, but one licence or build file in common does not make the same project."""


class Folders(NamedTuple):
    roots: Sequence[str]
    """Each was a checkout of the project. The deepest come first."""

    def root_of(self, path: str) -> str | None:
        return next((it for it in self.roots if f"{path}/".startswith(f"{it}/")), None)

    def relative(self, path: str) -> str | None:
        root = self.root_of(path)
        return None if root is None or path == root else path.removeprefix(f"{root}/")


def find_folders(
    history: ProjectHistory, known: Iterable[str], start: str, edits: Iterable[Edit], time: float, *, is_ours: bool
) -> Folders | None:
    """Return None if nothing shows that the session, which began in `start`, was about this project.

    Besides those that are `known`, a folder is a checkout if enough of its files resemble the project's. With no file
    to compare, it must have the project's name, or the session must have logged one of its commits (`is_ours`).
    """
    roots = set(known)
    if os.path.isabs(start) and (inner := os.path.relpath(os.path.realpath(start), history.root))[:2] != "..":
        roots.add(start if inner == "." else start.removesuffix(f"/{inner}"))  # It may be reached through a link.
    touched, first_seen = [start], dict[str, str]()
    for edit in edits:
        touched += [] if edit.action is Action.READ else [edit.path]
        first_seen.setdefault(edit.path, edit.before or (edit.text if edit.action is Action.CHANGE else ""))
    texts = {path: text for path, text in first_seen.items() if text}
    resembles = cache(lambda root, path: history.resembles(path[len(root) + 1 :], texts[path], time))

    def is_checkout(root: str) -> bool:
        sample = [resembles(root, it) for it in islice((it for it in texts if it.startswith(f"{root}/")), _SAMPLE)]
        return sum(sample) >= len(sample) * _MIN_SHARE

    for path in texts:
        known_root = _sorted(roots).root_of(path)
        if (candidates := list(_possible_roots(path, known_root, start))) == [known_root]:
            continue
        roots.update(islice((it for it in candidates if resembles(it, path) and (it in roots or is_checkout(it))), 1))
    roots.update(found for path in touched if (found := _claude_worktree(path)) and _sorted(roots).root_of(found))
    if not any(map(_sorted(roots).root_of, touched)):
        namesake = next((it for it in (start, *folders_above(start)) if Path(it).name == history.root.name), None)
        is_doubtful = not namesake or os.path.exists(namesake) or any(it.startswith(f"{namesake}/") for it in texts)
        if is_doubtful and not is_ours:
            return None
        roots.add(namesake or start)
    return _sorted(roots)


def _possible_roots(path: str, known_root: str | None, start: str) -> Iterator[str]:
    """Yield the folders above a file that may be its checkout, from the outermost."""
    for folder in sorted(filter(None, folders_above(path)), key=len):
        is_nested, holds_start = "/" in path[len(folder) + 1 :], f"{start}/".startswith(f"{folder}/")
        if known_root:
            is_worktree = "worktree" in folder[len(known_root) :].lower() or (folder == start and is_nested)
            is_possible = folder == known_root or is_worktree
        else:
            is_possible = holds_start or (is_nested and not os.path.lexists(f"{folder}/.git"))
        if is_possible:
            yield folder


def _claude_worktree(path: str) -> str | None:
    above, marker, rest = path.partition("/.claude/worktrees/")
    return above + marker + rest.partition("/")[0] if marker else None


def _sorted(roots: Iterable[str]) -> Folders:
    return Folders(sorted(roots, key=lambda it: (-len(it), it)))
