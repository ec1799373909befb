"""The settings, journal and project that handling an event needs. Each is opened on first use."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.guard.brake import limits
from driftctl.model.agent_events import Actor, Agent, Event
from driftctl.model.calls import RuleHit
from driftctl.model.findings import Finding
from driftctl.model.prompts import EvidenceSource, Prompt
from driftctl.model.runs import MAX_WRITE_SECONDS, LastSnapshot, Limit, RunRow
from driftctl.storage import error_log, guard_state
from driftctl.storage.guard_state import Mode
from driftctl.storage.journal.journal import Journal, open_journal
from driftctl.storage.layout import JOURNAL
from driftctl.storage.location import Location, OpenMode
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.text.decoding import printable, well_formed
from driftctl.text.phrases import short_title
from driftctl.text.redaction import MASK, redact, redact_start, secret_values
from driftctl.toolcalls.evidence import EvidenceText
from driftctl.toolcalls.tool_input import possible_paths

if TYPE_CHECKING:
    from driftctl.guard.rules.run_rules import RunRules
    from driftctl.model.goal import Goal
    from driftctl.project.project import Project
    from driftctl.record.snapshot import Snapshot

MAX_STORED_TEXT = 4000
"""The characters that are kept of a prompt, and of the agent's closing message."""
_AFTER_ERROR_SECONDS, _AFTER_ERROR_TIMEOUT = 60, 0.25
"""For a while after an error the lock timeout is short, so that a store that stays locked does not slow every call."""


class _Logger(Reporter):
    def __init__(self, location: Location) -> None:
        self._location = location

    def warn(self, message: str) -> None:
        error_log.log_error(self._location.root, DriftError(message))

    def advise(self, message: str) -> None:
        pass


def named_paths(location: Location, event: Event) -> Iterator[str]:
    """Yield the paths in the project that the event's calls may name."""
    root = f"{location.root}/"
    for word in (word for call in event.calls for word in possible_paths(call.input)):
        for path in {os.path.realpath(os.path.join(it, well_formed(word))) for it in (root, event.folder)}:
            yield from [path.removeprefix(root)] if path.startswith(root) else ()


class EventContext(ExitStack):
    def __init__(
        self, location: Location, event: Event, secrets: Sequence[str] = (), analysis_time: float = math.inf
    ) -> None:
        """`secrets` are redacted along with those in the environment. `analysis_time` can shorten the setting."""
        super().__init__()
        self._extra_secrets = secrets
        self._analysis_time = analysis_time
        self.location = location
        self.event = event
        self.agent = event.agent
        self.now = time.time()
        self.session = 0
        self.files = LastSnapshot()
        self.raised: list[Finding] = []

    @cached_property
    def settings(self) -> Settings:
        return load_config(self.location.root).settings

    @cached_property
    def lock_timeout(self) -> float:
        timeout = min(self.settings.guard_lock_wait, self.settings.limits_lock_wait)
        had_error = error_log.seconds_since_error(self.location.root) < _AFTER_ERROR_SECONDS
        return min(timeout, _AFTER_ERROR_TIMEOUT) if had_error else timeout

    @cached_property
    def switches(self) -> guard_state.GuardState:
        return guard_state.read(self.location)

    @property
    def mode(self) -> Mode:
        return self.switches.effective_mode(self.settings) if self.event.is_judged else Mode.RECORD

    @cached_property
    def limit(self) -> Limit | None:
        """The limit that is enforced for this client."""
        if not guard_state.limit_is_enforced(self.mode, self.settings):
            return None
        try:
            learned = limits.read(self.location.store)
        except (DriftError, OSError) as error:  # The rest of the guard, and the budget, work without the file.
            error_log.log_error(self.location.root, error)
            learned = {}
        return limits.in_force(learned, self.agent.client, self.settings.guard_budget)

    @cached_property
    def secrets(self) -> list[str]:
        return [*secret_values(os.environ), *self._extra_secrets]

    def redacted(self, text: str) -> str:
        return redact(text, self.secrets)

    def without_secrets(self, text: str) -> str:
        """Mask the known secret values. The rules themselves redact only by pattern."""
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text

    @cached_property
    def journal(self) -> Journal:
        """A connection that does not lock the store or sync to disk. That is safe because steps do not depend on it."""
        store = self.location.store
        if not (store / JOURNAL).exists():
            store = self.project.location.store  # Opening the project creates the journal.
        return self.enter_context(open_journal(store, lock_timeout=self.lock_timeout, durable=False))

    @cached_property
    def usage_journal(self) -> Journal:
        """The journal that knows which replies are counted. In a worktree it is the origin's, so none counts twice."""
        origin = guard_state.origin_store(self.location.store)
        if not origin or self.journal.replies.cursor(self.agent.client, self.agent.task):
            return self.journal
        return self.enter_context(open_journal(origin, lock_timeout=self.lock_timeout, durable=False))

    @cached_property
    def project(self) -> "Project":
        from driftctl.project.open import open_project

        logger, timeout = _Logger(self.location), self.lock_timeout
        opening = open_project(self.location, OpenMode.CREATE, logger, settings=self.settings, lock_timeout=timeout)
        project = self.enter_context(opening)
        project.is_time_limited = True
        for db in (project.journal.db, project.index.db):
            self.enter_context(db.busy_timeout(timeout))
        return project

    @cached_property
    def written_goal(self) -> "Goal | None":
        """The goal, unless it is only a request."""
        from driftctl.drift.goal_timeline import GoalTimeline

        goal = GoalTimeline(self.project).at(self.project.last_step() + 1, self.session)
        return goal if goal and not goal.is_from_request else None

    @cached_property
    def goal(self) -> "Goal | None":
        """The written goal, or else the latest request that says something."""
        from driftctl.drift.goal_timeline import latest_request

        return self.written_goal or latest_request(self.project, self.agent.task)

    def join_session(self) -> None:
        """Find the agent's session. Take a snapshot only if this is the session's first event."""
        self.files, own = self.journal.runs.last_snapshot(), self.journal.latest_session(self.agent.task)
        if own and self.files.step and self.now - own.active < self.settings.session_gap:
            self.session = own.session
        else:
            self.snapshot()

    def find_session(self) -> bool:
        """Find the agent's latest session without starting one, and return whether there is any."""
        if latest := self.location.has_store and self.journal.latest_session(self.agent.task):
            self.session, self.files = latest.session, self.journal.runs.last_snapshot()
        return bool(latest)

    def run_prompt(self) -> Prompt | None:
        """Return the prompt of the agent's latest run, with a printable title as its text."""
        run = self.journal.runs.latest(self.agent)
        prompt = self.journal.prompts.get(run.prompt) if run else None
        return prompt and prompt._replace(text=printable(short_title(prompt.text)))

    def writing_tasks(self) -> set[str]:
        return self.journal.runs.writing_tasks(self.now - MAX_WRITE_SECONDS)

    def snapshot(self, *, after_write: bool = False, request: str | None = None, thorough: bool = False) -> "Snapshot":
        """Record a step. Its changes belong to the tasks that are writing, or to the user if none is."""
        from driftctl.record.snapshot import SnapshotOptions, take_snapshot
        from driftctl.runner.results import check_programs

        task, runs = self.agent.task, self.journal.runs
        writers = self.writing_tasks() | ({task} if after_write else set())
        actor = Actor.MIXED if len(writers) > 1 else Actor.AGENT if writers else Actor.USER
        if len(writers) == 1 and task not in writers:
            take_snapshot(self.project, SnapshotOptions(task=min(writers), actor=actor.value))
        snapshot = take_snapshot(
            self.project,
            SnapshotOptions(
                task=task,
                request=request,
                client=self.agent.client,
                max_request=MAX_STORED_TEXT,
                secrets=self.secrets,
                actor=actor.value,
                thorough=thorough,
                named_paths=named_paths(self.location, self.event),
                analysis_time=self._analysis_time,
            ),
        )
        self.session, self.files = snapshot.session, runs.last_snapshot()
        if snapshot.step != self.files.step or request:
            tree = self.project.shadow.tree(self.project.commit(snapshot.step))
            self.files = LastSnapshot(snapshot.step, tree, check_programs(self.project, snapshot.session))
            runs.set_last_snapshot(self.files)
        return snapshot

    def save_evidence(self, found: EvidenceText, step: int = 0) -> None:
        from driftctl.record.evidence import save_evidence

        save_evidence(self.journal, self.agent.task, found, step, self.secrets)

    def save_reply(self, text: str) -> None:
        """Store what the agent said last. The end of a long message often holds the question that "yes" answers."""
        if reply := redact_start(text.strip(), MAX_STORED_TEXT, self.secrets):
            self.journal.prompts.set_reply(self.agent.task, well_formed(reply))
        if len(text) > MAX_STORED_TEXT:
            self.save_evidence(EvidenceText(EvidenceSource.PROPOSAL, text))

    @contextmanager
    def run(self, agent: Agent | None = None) -> Iterator[RunRow]:
        """Load the agent's latest run in a transaction, and save it. Do not write to the project inside the block."""
        agent, journal = agent or self.agent, self.journal
        with journal.db.transaction():
            run = journal.runs.latest(agent) or journal.runs.start(agent, self.session, self.files.step, self.now)
            yield run
            journal.runs.save(run, self.now)
            journal.record_activity(self.session, agent.task, self.now)

    @contextmanager
    def rules(self, run: RunRow) -> "Iterator[RunRules]":
        from driftctl.guard.rules.run_rules import RunRules

        rules = RunRules(self.settings, run.state)
        yield rules
        rules.save()

    def report(self, run: RunRow, hits: Sequence[RuleHit], since: int | None = None) -> None:
        """Store the hits as findings. Their command shows the changes since a step, by default the run's first."""
        step, since = self.files.step, since or run.first_step
        for hit in hits:
            finding = Finding(
                hit.kind,
                hit.severity,
                step,
                hit.message,
                ("diff", str(since), str(step)) if 0 < since < step else ("log",),
                related_steps=(since,) if 0 < since < step else (),
                mark=f"{run.number} {hit.call} {hit.message}",
                session=self.session,
            )
            self.journal.guard_findings.add(finding, run.number)
            self.raised.append(finding)
