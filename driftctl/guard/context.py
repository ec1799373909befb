"""What the handling of one event works with. Each part is opened when it is first needed."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.model.agent_events import Actor, Agent, Event
from driftctl.model.calls import RuleHit
from driftctl.model.runs import LastSnapshot, WatchedRun
from driftctl.storage import error_log, guard_state
from driftctl.storage.guard_state import Mode
from driftctl.storage.journal.journal import Journal, open_journal
from driftctl.storage.layout import JOURNAL
from driftctl.storage.location import Location, OpenMode
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.text.redaction import MASK, redact, secret_values

if TYPE_CHECKING:
    from driftctl.model.findings import Finding
    from driftctl.model.goal import Goal
    from driftctl.model.runs import Limit
    from driftctl.project.project import Project
    from driftctl.record.snapshot import Snapshot

_MAX_REQUEST = 4000
_LONGEST_WRITE = 600
"""Seconds for which a call that has not ended is taken to be writing. A client that is killed never says."""
_WARY_FOR, _WARY_WAIT = 60, 0.25
"""Seconds. After a fault, a store that stays locked must not cost every call the full wait."""


class _Logger(Reporter):
    def __init__(self, location: Location) -> None:
        self._location = location

    def warn(self, message: str) -> None:
        error_log.log_error(self._location.root, DriftError(message))

    def advise(self, message: str) -> None:
        pass


class EventContext(ExitStack):
    def __init__(self, location: Location, event: Event) -> None:
        super().__init__()
        self.location = location
        self.event = event
        self.agent = event.agent
        self.now = time.time()
        self.session = 0
        self.files = LastSnapshot()
        self.raised: list[Finding] = []
        self._project: Project | None = None

    @cached_property
    def settings(self) -> Settings:
        return load_config(self.location.root).settings

    @cached_property
    def lock_timeout(self) -> float:
        timeout = min(self.settings.guard_lock_wait, self.settings.limits_lock_wait)
        return min(timeout, _WARY_WAIT) if error_log.seconds_since_error(self.location.root) < _WARY_FOR else timeout

    @cached_property
    def switches(self) -> guard_state.Switches:
        return guard_state.read(self.location)

    @property
    def mode(self) -> Mode:
        return self.switches.effective_mode(self.settings)

    @cached_property
    def limit(self) -> "Limit | None":
        """The one that is enforced. Most projects have none, and their hooks import nothing for it."""
        budget = self.settings.guard_budget
        is_set = budget or os.path.exists(self.location.store / guard_state.LIMITS)
        if not is_set or not guard_state.limit_is_enforced(self.mode, self.settings):
            return None
        from driftctl.guard.brake import limits

        try:
            learnt = limits.read(self.location.store)
        except (DriftError, OSError) as error:  # The rest of the guard, and the budget, can do without it.
            error_log.log_error(self.location.root, error)
            learnt = {}
        return limits.in_force(learnt, self.agent.client, budget)

    @cached_property
    def secrets(self) -> list[str]:
        return secret_values(os.environ)

    def redacted(self, text: str) -> str:
        return redact(text, self.secrets)

    def without_secrets(self, text: str) -> str:
        """For the rules, which take out only those of a known shape."""
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text

    @cached_property
    def journal(self) -> Journal:
        """A connection that takes no lock on the store, and does not wait for the disk. Steps do not depend on it."""
        if not (self.location.store / JOURNAL).exists():
            self.open_project()
        return self.enter_context(open_journal(self.location.store, lock_timeout=self.lock_timeout, durable=False))

    def open_project(self) -> "Project":
        if not self._project:
            from driftctl.project.open import open_project

            project = self.enter_context(
                open_project(
                    self.location,
                    OpenMode.CREATE,
                    _Logger(self.location),
                    settings=self.settings,
                    lock_timeout=self.lock_timeout,
                )
            )
            for db in (project.journal.db, project.index.db):
                self.enter_context(db.busy_timeout(self.lock_timeout))
            self._project = project
        return self._project

    @property
    def project(self) -> "Project":
        return self.open_project()

    @cached_property
    def goal(self) -> "Goal | None":
        from driftctl.drift.goal_timeline import GoalTimeline

        return GoalTimeline(self.project).at(self.project.last_step() + 1, self.session)

    def join_session(self) -> None:
        """For a hook that needs no snapshot, unless it is the first that is heard of a session."""
        self.files, own = self.journal.runs.files(), self.journal.latest_session(self.agent.task)
        if own and self.files.step and self.now - own.active < self.settings.session_gap:
            self.session = own.session
        else:
            self.snapshot()

    def snapshot(self, *, after_write: bool = False, request: str | None = None, thorough: bool = False) -> "Snapshot":
        """What changed is the work of the tasks that have a write under way, and with none, the user's."""
        from driftctl.record.snapshot import SnapshotOptions, take_snapshot
        from driftctl.runner.results import check_programs

        task, runs = self.agent.task, self.journal.runs
        writers = runs.writing_tasks(self.now - _LONGEST_WRITE) | ({task} if after_write else set())
        actor = Actor.MIXED if len(writers) > 1 else Actor.AGENT if writers else Actor.USER
        if len(writers) == 1 and task not in writers:
            take_snapshot(self.project, SnapshotOptions(task=min(writers), actor=actor.value))
        taken = take_snapshot(
            self.project,
            SnapshotOptions(
                task=task,
                request=request,
                max_request=_MAX_REQUEST,
                secrets=self.secrets,
                actor=actor.value,
                thorough=thorough,
            ),
        )
        self.session, self.files = taken.session, runs.files()
        if taken.step != self.files.step or request:
            tree = self.project.shadow.tree(self.project.commit(taken.step))
            self.files = LastSnapshot(taken.step, tree, check_programs(self.project, taken.session))
            runs.set_files(self.files)
        return taken

    @contextmanager
    def run(self, agent: Agent | None = None) -> Iterator[WatchedRun]:
        """The agent's latest run, which no other hook can change meanwhile. The project must not be written inside."""
        agent, journal = agent or self.agent, self.journal
        with journal.db.transaction():
            run = journal.runs.latest(agent) or journal.runs.start(agent, self.session, self.files.step, self.now)
            yield run
            journal.runs.save(run, self.now)
            journal.note_activity(self.session, agent.task, self.now)

    def report(self, run: WatchedRun, alarms: Sequence[RuleHit], since: int | None = None) -> None:
        """As findings, whose command shows what changed since a step: by default, in this run."""
        if not alarms:
            return
        from driftctl.model.findings import Finding

        step, since = self.files.step, since or run.first_step
        for alarm in alarms:
            finding = Finding(
                alarm.kind,
                alarm.severity,
                step,
                alarm.message,
                ("diff", str(since), str(step)) if 0 < since < step else ("log",),
                related_steps=(since,) if 0 < since < step else (),
                mark=f"{run.number} {alarm.call} {alarm.message}",
                session=self.session,
            )
            self.journal.guard_findings.add(finding, run.number)
            self.raised.append(finding)
