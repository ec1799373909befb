"""Comparing what a transcript shows of the files with the project's commits, to find where a session began."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from driftctl.replay.edit import Action, Edit
from driftctl.system.paths import decode
from driftctl.transcripts.entries import Position
from driftctl.worktree.git import past_states
from driftctl.worktree.git.commits import Objects

_MAX_NEARBY = 80
_MAX_COMPARED_FILES = 12
_MAX_LINES = 200
_MIN_LINE = 8
"""A shorter line, such as a brace, is in too many files to tell them apart."""


class Certainty(StrEnum):
    RECORDED = "recorded"
    """The transcript or the reflog names the commit."""
    MATCHED = "matched"
    """The commit has every compared file as the session found it."""
    GUESSED = "guessed"
    MISSING = "missing"


class Base(NamedTuple):
    commit: str | None
    certainty: Certainty


class ProjectHistory:
    def __init__(self, root: Path, objects: Objects, size_limit: int) -> None:
        self.root = root
        self.checkouts = past_states.checkouts(root)
        self._objects = objects
        self._head_log = cache(past_states.HeadLog)
        self._tip_at = lru_cache(8)(past_states.tip_at)
        self._near = lru_cache(8)(lambda time: past_states.commits_near(root, time, _MAX_NEARBY))
        self._first_commit = cache(lambda: past_states.first_commit(root))
        self._text = lru_cache(64)(lambda blob: decode(objects.read(blob, size_limit) or b""))

    def has_commit(self, commit: str) -> bool:
        return bool(past_states.existing_commit(self.root, commit))

    def has_blob(self, blob: str) -> bool:
        return self._objects.size(blob) is not None

    def is_committed(self, path: str) -> bool:
        return bool(self._objects.find("HEAD", path))

    def is_same(self, path: str, *commits: str | None) -> bool:
        return len({it and self._objects.find(it, path) for it in commits}) == 1

    def resembles(self, path: str, text: str, time: float) -> bool:
        """Return whether the text and the project's file, as it was then or is now, share most lines of either."""
        commits = filter(None, (self._tip_at(self.root, time), "HEAD"))
        versions = map(self._text, {self._objects.find(it, path) for it in commits} - {None})
        return any(_is_mostly_in(text, it) or _is_mostly_in(it, text) for it in versions)

    def versions_near(self, path: str, time: float) -> Iterator[str]:
        blobs = dict.fromkeys(self._objects.find(it, path) for it in self._near(time))
        yield from map(self._text, filter(None, blobs))

    def find_base(self, checkout: str, position: Position, time: float, first_seen: Mapping[str, Edit]) -> Base:
        """Choose the commit that a session began on. `first_seen` has each file as first seen, best first."""
        is_local = Path(checkout) in self.checkouts and Path(checkout).is_dir()
        named = past_states.existing_commit(self.root, position.commit)
        if commit := named or (self._head_log(Path(checkout)).at(time) if is_local else None):
            return Base(commit, Certainty.RECORDED)
        compared = [(path, it) for path, it in first_seen.items() if it.action not in (Action.DELETE, Action.MOVE)]
        compared = compared[:_MAX_COMPARED_FILES]
        fits = cache(lambda n, blob: self._fits(compared[n][1], blob))

        @cache
        def matches(commit: str | None) -> Sequence[Edit]:
            blobs = (commit and self._objects.find(commit, path) for path, _ in compared)
            return [compared[n][1] for n, blob in enumerate(blobs) if fits(n, blob)]

        tips = [tip for it in dict.fromkeys((position.branch, "")) if (tip := self._tip_at(self.root, time, it))]
        # A session that is older than every commit may have started the project.
        best = max(tips or (self._first_commit(), None), key=lambda it: len(matches(it)))
        for commit in self._near(time) if len(matches(best)) < len(compared) else ():
            # That new files are absent is also true of an unrelated branch, such as a website's.
            if len(matches(commit)) > len(matches(best)) and any(map(_shows_text, matches(commit))):
                best = commit
            if len(matches(best)) == len(compared):
                break
        is_matched = len(matches(best)) == len(compared) and any(map(_shows_text, matches(best)))
        return Base(best, Certainty.MISSING if not best else Certainty.MATCHED if is_matched else Certainty.GUESSED)

    def _fits(self, edit: Edit, blob: str | None) -> bool:
        if not _shows_text(edit):  # A commit that already has what the session wrote is a later one.
            return not blob or not (edit.is_new or self._text(blob) == edit.text)
        if not blob:
            return False
        if edit.before is not None:
            return edit.before in (text := self._text(blob), text.replace("\r\n", "\n"))
        return edit.change is not None and edit.change(self._text(blob)) is not None


def _shows_text(edit: Edit) -> bool:
    return edit.before is not None or edit.change is not None


def _is_mostly_in(part: str, whole: str) -> bool:
    lines = [it for line in part.splitlines()[:_MAX_LINES] if len(it := line.strip()) >= _MIN_LINE] or [part.strip()]
    return sum(bool(line) and line in whole for line in lines) * 2 > len(lines)
