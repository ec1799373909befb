"""Which goal applied when, and the steps measured against it."""

import math
import os
from bisect import bisect_right
from functools import cache

from driftctl.changes.work import name_term, word_term
from driftctl.goal.parse import parse_goal
from driftctl.goal.tree import grow
from driftctl.model.errors import UsageError
from driftctl.model.goal import Goal, StepWork, Tree
from driftctl.model.paths import decode
from driftctl.model.settings import Settings
from driftctl.model.steps import LINK
from driftctl.snapshots.exclusions import Exclusions
from driftctl.snapshots.listing import on_disk
from driftctl.text.decoding import read_text
from driftctl.workflows.analyse import catch_up
from driftctl.workflows.location import Location
from driftctl.workflows.project import Project
from driftctl.workflows.steps import sessions
from driftctl.workflows.survey import enter_words

SET_BY_COMMAND = "goal set"
_LONGEST_FILE = 1 << 20


def set_goal(project: Project, text: str | None) -> None:
    """None clears it."""
    if text is not None and not parse_goal(read_text(text.encode()), SET_BY_COMMAND):
        raise UsageError("The goal is empty. Say in a sentence what the work is for.")
    with project.locked(), project.journal.db.transaction():
        project.journal.set_goal(project.index.ledger.last(), text)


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
                if goal := parse_goal(read_text(opened.read(_LONGEST_FILE)), name):
                    return goal
    return None


class Goals:
    """From `goal set`; else the goal file; else each session's own first request."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._requests = {it.session: it.text for it in project.journal.requests() if it.opens_session}
        self._future = project.index.ledger.last() + 1
        by_command = {
            step + 1: text and parse_goal(read_text(text.encode()), SET_BY_COMMAND)
            for step, text in project.journal.goals()
        }
        by_file = self._file_goals()
        self._starts = sorted(by_command.keys() | by_file.keys())
        self._written: list[Goal | None] = []
        command: Goal | None = None
        file: Goal | None = None
        for start in self._starts:
            command, file = by_command.get(start, command) or None, by_file.get(start, file)
            self._written.append(command or file)
        self._first = next((position for position, goal in enumerate(self._written) if goal), None)

    def current(self) -> Goal | None:
        latest = self._project.journal.most_recently_active()
        return self.at(self._future, latest.session if latest else 0)

    def at(self, step: int, session: int) -> Goal | None:
        """A first goal applies to the steps before it too."""
        if self._first is not None and (goal := self._written[max(self._first, bisect_right(self._starts, step) - 1)]):
            return goal
        request = self._requests.get(session)
        return _request_goal(request, session) if request else None

    def _file_goals(self) -> dict[int, Goal | None]:
        """By the step from which each applies."""
        project, settings = self._project, self._project.settings
        ledger = project.index.ledger
        paths = settings.goal_files_among([settings.goal_file] if settings.goal_file else ledger.root_paths())
        found: dict[int, Goal | None] = {}
        for step in sorted({version.step for path in paths for version in ledger.versions(path, before=self._future)}):
            entries = ((path, project.shadow.entry(project.commit(step), path)) for path in paths)
            texts = (
                (project.shadow.read(it.blob)[:_LONGEST_FILE], path) for path, it in entries if it and it.mode != LINK
            )
            found[step] = next(filter(None, (parse_goal(read_text(raw), path) for raw, path in texts)), None)
        if not project.is_replay:
            found[self._future] = goal_on_disk(project.location, settings)
        return found


@cache
def _request_goal(request: str, session: int) -> Goal | None:
    return parse_goal(read_text(request.encode()), f"the request of session {session}")


class _Rarity:
    def __init__(self, project: Project) -> None:
        self._survey = project.index.survey
        self._files = self._survey.count()
        self._known: dict[str, float] = {}

    def of_word(self, stem: str) -> float:
        return self._of(word_term(stem))

    def of_name(self, name: str) -> float:
        return self._of(name_term(name))

    def _of(self, term: str) -> float:
        if term not in self._known:
            # Ten imagined files that lack the term keep a small project from making every word common.
            files = self._files + 10
            self._known[term] = math.log(files / max(1, self._survey.spread(term))) / math.log(files)
        return self._known[term]


def tree(project: Project, *, session: int | None = None, everything: bool = False) -> Tree:
    """By default, the steps that the current goal applies to."""
    sessions(project, only=session)
    catch_up(project)
    with project.locked(), project.index.db.transaction():
        enter_words(project.index.survey, project.sources)
    goals = Goals(project)
    steps = project.index.origins.work(1, project.last_step())

    def goal_of(work: StepWork) -> Goal | None:
        return goals.at(work.step, work.session)

    goal = goals.current()
    if session is not None:
        steps = [work for work in steps if work.session == session]
        goal = goal_of(steps[-1]) if steps else goal
    elif goal and not everything:
        # Ticking a requirement, or adding one, does not make it another goal.
        steps = [work for work in steps if (it := goal_of(work)) and it.title == goal.title]
    return Tree(goal, grow(steps, goal_of, _Rarity(project), project.journal.spend(), project.settings))
