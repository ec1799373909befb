"""Collects the list of prompts, with the state of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from driftctl.drift.findings import selected_spend
from driftctl.guard.brake import run_status
from driftctl.guard.brake.run_status import RunProgress
from driftctl.guard.brake.target import BrakeTarget
from driftctl.history.prompts import PromptFilter, PromptWork, list_prompts
from driftctl.model.findings import Finding, Severity
from driftctl.model.llm_messages import PastHold
from driftctl.model.prompts import Prompt, Spend
from driftctl.project.project import Project
from driftctl.project.prompts import numbered_prompt


class State(StrEnum):
    """What the list can be filtered by. A prompt is in several states at once. The values appear in addresses."""

    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"
    WARNED = "warned"
    FAILED = "failed"
    PASSED = "passed"
    UNCHECKED = "unchecked"
    CHANGED = "changed"
    UNCHANGED = "unchanged"


class PromptQuery(NamedTuple):
    limit: int
    session: int | None = None
    prompt: int | None = None
    text: str = ""
    state: State | None = None


@dataclass(frozen=True)
class ListedPrompt:
    work: PromptWork
    runs: Sequence[RunProgress]
    """The agent's runs, then those of its subagents."""
    is_running: bool
    holds: Sequence[PastHold]

    @property
    def prompt(self) -> Prompt:
        return self.work.record.prompt

    @property
    def warnings(self) -> list[Finding]:
        return [it for it in self.work.findings if it.severity is not Severity.NOTE]

    @property
    def states(self) -> list[State]:
        checks, has_changes = self.work.record.check_state, bool(self.work.files)
        applies = {
            State.RUNNING: self.is_running,
            State.FINISHED: not self.is_running,
            State.STOPPED: any(it.run.was_stopped and it.run.ending for it in self.runs),
            State.WARNED: bool(self.warnings),
            State.FAILED: checks == "failed",
            State.PASSED: checks == "passed",
            State.UNCHECKED: has_changes and checks not in ("failed", "passed"),
            State.CHANGED: has_changes,
            State.UNCHANGED: not has_changes and not self.work.record.is_pruned,
        }
        return [state for state, is_true in applies.items() if is_true]


@dataclass(frozen=True)
class PromptPage:
    query: PromptQuery
    prompts: Sequence[ListedPrompt]
    """The latest that match, oldest first."""
    has_earlier: bool
    prompt_count: int
    step_count: int
    spend: Spend
    """The counts and the spend are those of the selected prompt or session, or else of the project."""


def prompt_page(project: Project, query: PromptQuery) -> PromptPage:
    record = None if query.prompt is None else numbered_prompt(project, query.prompt)
    wanted = PromptFilter(session=query.session, text=query.text, number=query.prompt)
    listed = list_prompts(project, wanted, None if query.state else query.limit)
    prompts = [it for it in _with_runs(project, listed.prompts) if not query.state or query.state in it.states]
    counts = listed.recorded, project.index.steps.count()
    if record:
        counts = 1, len(record.steps)
    elif query.session is not None:
        steps = [it for it in project.index.steps.rows(project.index.steps.numbers()) if it.session == query.session]
        counts = len(project.journal.prompts.in_session(query.session)), len(steps)
    has_earlier = listed.has_earlier or len(prompts) > query.limit
    spend = selected_spend(project, query.session, record)
    return PromptPage(query, prompts[-query.limit :], has_earlier, *counts, spend)


def _with_runs(project: Project, prompts: Sequence[PromptWork]) -> list[ListedPrompt]:
    status = run_status.status(BrakeTarget(project.location), project.settings)
    running = set() if project.is_replay else {it.run.prompt for it in status.running}
    runs: dict[int | None, list[RunProgress]] = defaultdict(list)
    for progress in sorted(status.runs, key=lambda it: (bool(it.run.subagent), it.run.started)):
        runs[progress.run.prompt].append(progress)
    holds = defaultdict(list)
    for hold in reversed(project.journal.guard_findings.past_holds()):
        holds[hold.prompt].append(hold)
    numbered = ((it.record.number, it) for it in prompts)
    return [ListedPrompt(work, runs[n], n in running, holds[n]) for n, work in numbered]
