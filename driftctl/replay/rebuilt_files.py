"""The project's files as the sessions left them: for each checkout, a commit and the changes made on top of it."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import chain
from typing import NamedTuple

from driftctl.model.steps import LINK, Cause, Entry, Skip, Step
from driftctl.replay.edit import Action, Edit
from driftctl.replay.project_history import Base, Certainty, ProjectHistory
from driftctl.replay.step_writer import StepWriter, Version
from driftctl.system.paths import basename, folders_above
from driftctl.worktree.git.layout import on_disk

_MASK = "REDACTED"
"""What tools that publish transcripts put in place of a possible secret."""
_BASE_SUBJECTS = {
    Certainty.RECORDED: "began on commit {}",
    Certainty.MATCHED: "files match commit {}",
    Certainty.GUESSED: "guessed commit {}",
    Certainty.MISSING: "began on no known commit",
}


class _Uncommitted(NamedTuple):
    version: Version
    task: str
    base: str | None


@dataclass
class _Checkout:
    changes: dict[str, _Uncommitted] = field(default_factory=dict)
    stale: set[str] = field(default_factory=set)
    """The files that lack an edit which did not apply."""


class Written(NamedTuple):
    step: int
    blob: str
    task: str


class RebuiltFiles:
    def __init__(self, steps: StepWriter, history: ProjectHistory) -> None:
        self._steps = steps
        self._history = history
        self._checkouts: dict[str, _Checkout] = defaultdict(_Checkout)
        self._current = _Checkout()
        self._last_read: dict[str, str] = {}
        self._caught_up: dict[str, Version] = {}
        self._made: dict[str, Version] = {}
        self.written: dict[str, Written] = {}
        """The last version of each file that an agent wrote, unless an agent then moved it."""
        self.skipped: dict[str, Skip] = {}
        """The edited files that are not stored, or that lack an edit."""

    def begin(self, checkout: str, base: Base, step: Step, running: Collection[str], unshown: Collection[str]) -> None:
        """Go to the files that a session began on, while the tasks in `running` are at work in the same checkout.

        `unshown` has the files that it edits without showing their text, so that nothing would correct an old version.
        """
        steps, left, self._current = self._steps, self._current, self._checkouts[checkout]
        differing = {*steps.move_base(base.commit), *left.changes, *left.stale, *self._current.changes}

        def survives(path: str, change: _Uncommitted) -> bool:
            if change.base == base.commit:
                return True
            if change.task in running:
                return path not in unshown or self._history.is_same(path, change.base, base.commit)
            is_untracked = path not in steps.committed and not self._history.is_committed(path)
            return is_untracked and os.path.lexists(on_disk(self._history.root, path))

        kept = self._current.changes = {path: it for path, it in self._current.changes.items() if survives(path, it)}
        self._current.stale &= kept.keys()
        self._last_read = {}
        versions = steps.committed_versions(differing - kept.keys()) | {path: it.version for path, it in kept.items()}
        subject = _BASE_SUBJECTS[base.certainty].format((base.commit or "")[:10])
        steps.write(replace(step, cause=Cause.GIT, actor=None, subject=subject), versions, self._current.stale)

    def apply(self, edits: Sequence[Edit], step: Step, task: str) -> int:
        """Record one call's edits, and return the step that it began on.

        Where the call shows that a file had changed in an unseen way, that becomes a step of its own first.
        """
        self._caught_up, self._made = {}, {}
        for edit in edits:
            self._apply(edit, step.time)
        self._write(replace(step, cause=Cause.UNSEEN, actor=None), self._caught_up, task)
        before = self._steps.last
        self._write(step, self._made, task)
        for path, version in self._made.items():
            self._last_read.pop(path, None)
            if isinstance(version, Entry):
                self.written[path] = Written(self._steps.last, version.blob, task)
            elif version:
                self.skipped[path] = version
        return before

    def _write(self, step: Step, versions: dict[str, Version], task: str) -> None:
        if versions:
            self._steps.write(step, versions, self._current.stale)
            self._current.changes |= {path: _Uncommitted(it, task, self._steps.base) for path, it in versions.items()}

    def _apply(self, edit: Edit, time: float) -> None:
        if edit.action in (Action.DELETE, Action.MOVE):
            return self._remove(edit)
        path = self._follow_links(edit.path)
        if edit.action is Action.READ:
            self._last_read[path] = edit.before or ""
        elif skip := self._steps.exclusion(path):
            self._made[path] = skip
        elif edit.change:
            self._change(path, edit, time)
        else:
            self._catch_up(path, None if edit.is_new else next(self._possible_texts(path, edit), None))
            self._current.stale.discard(path)
            self._made[path] = self._steps.store(path, edit.text)
        return None

    def _change(self, path: str, edit: Edit, time: float) -> None:
        assert edit.change
        committed = self._history.versions_near(path, time) if edit.text else ()
        for before in chain(self._possible_texts(path, edit), committed):
            if (after := edit.change(before)) is not None:
                self._catch_up(path, before)
                if before == edit.before:
                    self._current.stale.discard(path)
                self._made[path] = self._steps.store(path, after)
                return
        self._current.stale.add(path)
        self._caught_up.setdefault(path, self._steps.files.get(path, Skip.UNSEEN))
        self.skipped[path] = Skip.UNSEEN

    def _possible_texts(self, path: str, edit: Edit) -> Iterator[str]:
        """Yield what the file may have held before the edit, the most likely first."""
        ours, theirs = self._text(path), self._last_read.get(path) if edit.before is None else edit.before
        if ours is not None and theirs is not None and path not in self._made:
            is_ours = theirs == ours.replace("\r\n", "\n") or theirs.count(_MASK) > ours.count(_MASK)
            yield from (ours, theirs) if is_ours else (theirs, ours)
        elif (known := theirs if ours is None else ours) is not None:
            yield known

    def _remove(self, edit: Edit) -> None:
        """Delete or move a file, a folder, or the files that match a pattern."""
        present = [it for it in chain(self._steps.files, self._last_read, self._made) if self._is_named(it, edit.path)]
        if edit.before is not None:
            present.append(edit.path)
        target = edit.new_path
        if target and any(it.startswith(f"{target}/") for it in self._steps.files):
            target = f"{target}/{basename(edit.path)}"
        for path in dict.fromkeys(present):
            if (text := next(self._possible_texts(path, edit), None)) is None:
                continue
            self._catch_up(path, text)
            if target and "*" not in edit.path:
                new_path, entry = target + path[len(edit.path) :], self._version(path)
                self._made[new_path] = self._steps.exclusion(new_path) or entry
                self.written.pop(path, None)
            self._made[path] = None

    @staticmethod
    def _is_named(path: str, operand: str) -> bool:
        if "*" not in operand:
            return path.startswith(operand) and path[len(operand) : len(operand) + 1] in ("", "/")
        parts, patterns = path.split("/"), operand.split("/")
        pairs = zip(parts, patterns, strict=False)
        return len(parts) >= len(patterns) and all(fnmatchcase(a, b) and (a[0] != "." or b[0] == ".") for a, b in pairs)

    def _catch_up(self, path: str, text: str | None) -> None:
        if path not in self._made and text != self._text(path):
            self._caught_up[path] = None if text is None else self._steps.store(path, text)

    def _version(self, path: str) -> Version:
        return self._made.get(path, self._caught_up.get(path, self._steps.files.get(path)))

    def _text(self, path: str) -> str | None:
        return self._steps.read(version) if isinstance(version := self._version(path), Entry) else None

    def _follow_links(self, path: str) -> str:
        """An edit to a link, such as from CLAUDE.md to AGENTS.md, changes its target."""
        for part in (path, *folders_above(path)):
            if (entry := self._steps.files.get(part)) and entry.mode == LINK:
                target = posixpath.join(posixpath.dirname(part), self._steps.read(entry)) + path[len(part) :]
                return path if (target := posixpath.normpath(target)).startswith(("/", "..")) else target
        return path
