"""Works out which goal applied at each step."""

import os
from bisect import bisect_right
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from itertools import groupby, takewhile
from operator import itemgetter

from driftctl.config.exclusions import Exclusions, is_secret_unless_tracked
from driftctl.config.settings import Settings
from driftctl.drift.goal.parse import parse_goal
from driftctl.model.goal import Goal
from driftctl.model.steps import LINK
from driftctl.project.project import Project
from driftctl.storage.location import Location
from driftctl.system.errors import UsageError
from driftctl.system.paths import decode
from driftctl.text.decoding import read_text, with_lf
from driftctl.text.prompt_wording import is_substantive
from driftctl.text.redaction import redact, secret_values
from driftctl.text.similarity import jaccard
from driftctl.text.words import content_words
from driftctl.worktree.git.layout import on_disk

SET_BY_COMMAND = "goal set"
_MAX_FILE_BYTES = 1 << 20
_MAX_REQUESTS_READ = 50


def set_goal(project: Project, text: str | None) -> None:
    """Set the goal for the steps to come, or clear it if `text` is None."""
    if text is not None and not _parse(text, SET_BY_COMMAND):
        raise UsageError("The goal is empty. Say in a sentence what the work is for.")
    with project.locked(), project.journal.db.transaction():
        project.journal.set_goal(project.index.steps.last(), text and redact(text, secret_values(os.environ)))


def goal_on_disk(location: Location, settings: Settings) -> Goal | None:
    root = location.root
    if not root.is_dir():
        return None
    names = [settings.goal_file] if settings.goal_file else map(decode, os.listdir(bytes(root)))
    for name in settings.goal_files_among(names):
        file = on_disk(root, name).resolve()
        # The project's own settings name this file, so it may point at a secret, which must not be read.
        if not file.is_file() or not file.is_relative_to(root):
            continue
        path = str(file.relative_to(root))
        if not Exclusions(settings.secrets_patterns).reason(path, 0) and not is_secret_unless_tracked(path):
            with file.open("rb") as opened:
                if goal := _parse(read_text(opened.read(_MAX_FILE_BYTES)), name):
                    return goal
    return None


class GoalTimeline:
    """A goal is explicit (from `goal set`, else the goal file), or else it is the session's first request."""

    def __init__(self, project: Project) -> None:
        self._project = project
        steps, settings = project.index.steps, project.settings
        self._next_step = steps.last() + 1
        self._commands = [(step + 1, text) for step, text in project.journal.goals()]
        self._by_command = dict(self._commands)
        self._files = settings.goal_files_among([settings.goal_file] if settings.goal_file else steps.root_paths())
        edits = {version.step for path in self._files for version in steps.versions(path, before=self._next_step)}
        self._starts = sorted({*self._by_command, *edits, self._next_step})
        self._request_of = cache(project.journal.prompts.opening_text)
        self._explicit_goals: dict[int, Goal | None] = {}

    def current(self) -> Goal | None:
        latest = self._project.journal.most_recently_active()
        return self.at(self._next_step, latest.session if latest else 0)

    def at(self, step: int, session: int) -> Goal | None:
        """The first explicit goal also applies to earlier steps, except in earlier sessions that have a request."""
        is_early = self._first_start is not None and step < self._first_start
        if self._first_start and not (is_early and session < self._first_session and self._request_of(session)):
            start = self._starts[bisect_right(self._starts, max(step, self._first_start)) - 1]
            if goal := self._explicit_goal_at(start):
                return self._retroactive_goal(goal) if is_early else goal
        request = self._request_of(session)
        return _parse(request, f"the request of session {session}", is_from_request=True) if request else None

    def scope_key(self) -> str | None:
        """Return a key that changes when any step's scope may have, or None if no goal ever limited the scope."""
        goals = [(start, self._explicit_goal_at(start)) for start in self._starts]
        commands = [_parse(text, SET_BY_COMMAND) for _, text in self._commands if text]
        if not any(it and (it.scope or it.not_part) for it in (*commands, *(goal for _, goal in goals))):
            return None
        scopes = [(n, it and (it.text, it.scope, it.not_part, [r.text for r in it.requirements])) for n, it in goals]
        changes = [next(group) for _, group in groupby(scopes, itemgetter(1))]
        return sha256(ascii((changes, self._commands, self._first_start == self._next_step)).encode()).hexdigest()

    def _retroactive_goal(self, goal: Goal) -> Goal:
        """Return the goal for the steps that came before `goal`, the first explicit goal.

        If several were set between the same two steps, the first counts, unless `goal` only rewords it. While no step
        has followed them, the latest counts.
        """
        texts = [text for start, text in self._commands if start == self._first_start and start < self._next_step]
        since_cleared = list(takewhile(bool, reversed(texts)))
        first = _parse(since_cleared[-1], SET_BY_COMMAND) if since_cleared and since_cleared[-1] else None
        is_correction = first and jaccard(content_words(first.text).keys(), content_words(goal.text).keys()) >= 0.3
        return goal if not first or is_correction else first

    @cached_property
    def _first_session(self) -> int:
        """The session in which the first explicit goal was written, or the latest if no step has followed it."""
        steps, first = self._project.index.steps, self._first_start or 0
        return steps.session_of(first - 1 if first in self._by_command or first == self._next_step else first)

    @cached_property
    def _first_start(self) -> int | None:
        return next((start for start in self._starts if self._explicit_goal_at(start)), None)

    def _explicit_goal_at(self, start: int) -> Goal | None:
        if start not in self._explicit_goals:
            text = self._by_command.get(max((it for it in self._by_command if it <= start), default=0))
            self._explicit_goals[start] = _parse(text, SET_BY_COMMAND) if text else self._file_goal_at(start)
        return self._explicit_goals[start]

    def _file_goal_at(self, step: int) -> Goal | None:
        project = self._project
        if step == self._next_step and not project.is_replay:
            return goal_on_disk(project.location, project.settings)
        kept_step = project.index.steps.after(min(step, self._next_step - 1) - 1)
        for path in self._files if kept_step else ():
            entry = project.shadow.entry(project.commit(kept_step), path)
            content = project.shadow.read(entry.blob) if entry and entry.mode != LINK else None
            if content is not None and (goal := _parse(read_text(content[:_MAX_FILE_BYTES]), path)):
                return goal
        return None


def latest_request(project: Project, task: str | None) -> Goal | None:
    """Return the task's latest prompt that says more than "yes" or "go on", word for word."""
    for prompt in reversed(project.journal.prompts.of_task(task, _MAX_REQUESTS_READ)):
        if is_substantive(prompt.text):
            return Goal(redact(prompt.text), f"prompt {prompt.number}", is_from_request=True)
    return None


@lru_cache(maxsize=256)
def _parse(text: str, source: str, *, is_from_request: bool = False) -> Goal | None:
    """Every goal is redacted here, because goals are quoted in findings, reports and the gate's file."""
    return parse_goal(redact(with_lf(text.removeprefix("\ufeff"))), source, is_from_request=is_from_request)
