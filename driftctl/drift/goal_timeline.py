"""Which goal applied when."""

import os
from bisect import bisect_right
from functools import cache, cached_property, lru_cache
from itertools import takewhile

from driftctl.config.exclusions import Exclusions
from driftctl.config.settings import Settings
from driftctl.drift.detectors import out_of_scope
from driftctl.drift.goal.parse import parse_goal
from driftctl.drift.goal.scope import Scope
from driftctl.model.findings import Finding
from driftctl.model.goal import FileWork, Goal, StepWork
from driftctl.model.steps import LINK, Status
from driftctl.project.project import Project
from driftctl.storage.location import Location
from driftctl.system.errors import UsageError
from driftctl.system.paths import decode
from driftctl.text.decoding import read_text
from driftctl.text.phrases import shortened
from driftctl.text.similarity import jaccard
from driftctl.text.words import content_words
from driftctl.worktree.git.ls_files import on_disk

SET_BY_COMMAND = "goal set"
_LONGEST_FILE = 1 << 20


def set_goal(project: Project, text: str | None) -> None:
    """None clears it."""
    if text is not None and not _parsed(text.encode(), SET_BY_COMMAND):
        raise UsageError("The goal is empty. Say in a sentence what the work is for.")
    with project.locked(), project.journal.db.transaction():
        project.journal.set_goal(project.index.steps.last(), text)


def goal_on_disk(location: Location, settings: Settings) -> Goal | None:
    root = location.root
    names = (
        [settings.goal_file] if settings.goal_file else map(decode, os.listdir(bytes(root)) if root.is_dir() else ())
    )
    for name in settings.goal_files_among(names):
        file = on_disk(root, name).resolve()
        # The project's own settings name this file, so they must not be able to point it at a secret.
        if not file.is_file() or not file.is_relative_to(root):
            continue
        if not Exclusions(settings.secrets_patterns).reason(str(file.relative_to(root)), 0):
            with file.open("rb") as opened:
                if goal := _parsed(opened.read(_LONGEST_FILE), name):
                    return goal
    return None


class Goals:
    """From `goal set`; else the goal file; else each session's own first request. Each is parsed when it is needed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        step_table, settings = project.index.steps, project.settings
        self._future = step_table.last() + 1
        self._commands = [(step + 1, text) for step, text in project.journal.goals()]
        self._by_command = dict(self._commands)
        self._files = settings.goal_files_among([settings.goal_file] if settings.goal_file else step_table.root_paths())
        edits = {version.step for path in self._files for version in step_table.versions(path, before=self._future)}
        self._starts = sorted({*self._by_command, *edits, self._future})
        self._request_of = cache(project.journal.opening_request)
        self._written: dict[int, Goal | None] = {}

    def current(self) -> Goal | None:
        latest = self._project.journal.most_recently_active()
        return self.at(self._future, latest.session if latest else 0)

    def at(self, step: int, session: int) -> Goal | None:
        """A first goal applies to the steps before it too, but for earlier sessions that had a request of their own."""
        is_early = self._first is not None and step < self._first
        if self._first and not (is_early and session < self._first_session and self._request_of(session)):
            start = self._starts[bisect_right(self._starts, max(step, self._first)) - 1]
            if goal := self._written_at(start):
                return self._earliest(goal) if is_early else goal
        request = self._request_of(session)
        return _parsed(request.encode(), f"the request of session {session}") if request else None

    def _earliest(self, goal: Goal) -> Goal:
        """Of several set between the same two steps, the first. Until work goes on, each replaces the one before."""
        texts = [text for start, text in self._commands if start == self._first and start < self._future]
        since_cleared = list(takewhile(bool, reversed(texts)))
        first = _parsed(since_cleared[-1].encode(), SET_BY_COMMAND) if since_cleared and since_cleared[-1] else None
        is_correction = first and jaccard(content_words(first.text).keys(), content_words(goal.text).keys()) >= 0.3
        return goal if not first or is_correction else first

    @cached_property
    def _first_session(self) -> int:
        """The one in which the first goal was written, or else the latest."""
        step_table = self._project.index.steps
        first = self._first or 0
        return step_table.session_of(first - 1 if first in self._by_command or first == self._future else first)

    @cached_property
    def _first(self) -> int | None:
        return next((start for start in self._starts if self._written_at(start)), None)

    def _written_at(self, start: int) -> Goal | None:
        if start not in self._written:
            text = self._by_command.get(max((it for it in self._by_command if it <= start), default=0))
            self._written[start] = _parsed(text.encode(), SET_BY_COMMAND) if text else self._in_a_file(start)
        return self._written[start]

    def _in_a_file(self, step: int) -> Goal | None:
        project = self._project
        if step == self._future and not project.is_replay:
            return goal_on_disk(project.location, project.settings)
        kept = project.index.steps.after(min(step, self._future - 1) - 1)
        for path in self._files:
            entry = project.shadow.entry(project.commit(kept), path) if kept else None
            if (
                entry
                and entry.mode != LINK
                and (goal := _parsed(project.shadow.read(entry.blob)[:_LONGEST_FILE], path))
            ):
                return goal
        return None


@lru_cache(maxsize=256)
def _parsed(raw: bytes, source: str) -> Goal | None:
    return parse_goal(read_text(raw), source)


def _came_in_a_gap(project: Project, path: str, before: int) -> bool:
    """A pruned step may have added it, and then to delete it is only to tidy up."""
    step_table = project.index.steps
    return any(step_table.follows_gap(it.step) for it in step_table.versions(path, before) if not it.change.before)


def out_of_scope_findings(project: Project, first: int) -> list[Finding]:
    """For the analysed steps from the first on."""
    goals, settings = Goals(project), project.settings
    scope_of = cache(Scope)

    def breach(work: StepWork, file: FileWork) -> str | None:
        goal = goals.at(work.step, work.session)
        if not goal or not (goal.scope or goal.not_part):
            return None
        if settings.is_plan_file(file.path) or settings.goal_files_among([file.path]):
            return None
        if file.status == Status.DELETED and _came_in_a_gap(project, file.path, work.step):
            return None
        if item := scope_of(goal).rules_out(file):
            return f"matches what the goal rules out: {shortened(item)}"
        return (
            f"is outside the goal's scope: {shortened(', '.join(goal.scope))}"
            if scope_of(goal).holds(file.path) is False
            else None
        )

    return list(out_of_scope.detect(project.index.blame.work(first, project.last_step()), breach))
