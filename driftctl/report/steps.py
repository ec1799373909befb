"""Collects the selected steps, with their tree and findings."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from driftctl.drift.findings import by_cause, summarize_drift
from driftctl.drift.tree import build_goal_tree
from driftctl.model.findings import Finding, FindingState, Severity
from driftctl.model.goal import Node, Tree
from driftctl.model.prompts import Prompt, PromptCall, Spend
from driftctl.model.steps import Cause, Change, Session, Step
from driftctl.project.project import Project
from driftctl.project.prompts import calls_of_steps, numbered_prompt
from driftctl.report.diffs import MAX_CHANGE_DIFF, MAX_FILES, FileDiff, file_diffs


class StepFilter(NamedTuple):
    """The options of `report`."""

    session: int | None = None
    everything: bool = False
    prompt: int | None = None


@dataclass(frozen=True)
class ReportedStep:
    node: Node
    step: Step
    labels: Sequence[str]
    file_count: int
    changes: Sequence[Change] = ()
    """The changes of its main files. The baseline has none, because it holds the whole project."""
    findings: Sequence[Finding] = ()
    call: PromptCall | None = None
    diffs: Sequence[FileDiff] = ()

    @property
    def warnings(self) -> list[Finding]:
        return [it for it in self.findings if it.severity is not Severity.NOTE]


@dataclass(frozen=True)
class Timeline:
    step_filter: StepFilter
    tree: Tree
    """Its `last_green` is one of its own steps."""
    steps: Sequence[ReportedStep]
    """The latest of the tree's steps, oldest first."""
    kept_steps: int
    off_distance: float
    sessions: Sequence[Session] = ()
    open_count: int = 0
    """As `status` counts them."""
    findings: Sequence[Finding] = ()
    """One for each cause that is open, the most severe and most recent first."""
    dismissed: Sequence[Finding] = ()
    prompts: Mapping[int, tuple[Prompt, Spend]] = field(default_factory=dict)
    """The prompts of the steps and findings."""

    @property
    def step_numbers(self) -> set[int]:
        return {it.node.step for it in self.steps}


def build_timeline(project: Project, step_filter: StepFilter, max_steps: int) -> Timeline:
    """Its steps have no diffs yet."""
    session, journal = step_filter.session, project.journal
    record = None if step_filter.prompt is None else numbered_prompt(project, step_filter.prompt)
    tree = build_goal_tree(project, session=session, prompt=record, everything=step_filter.everything)
    passed = set(journal.calls.passing_steps())
    drift = summarize_drift(project, session=session, prompt=record)
    findings = sorted(by_cause(project, drift.separate, FindingState.OPEN), key=lambda it: (it.urgency, -it.step))
    nodes = tree.nodes[-max_steps:]
    numbers = set(filter(None, (*(it.prompt for it in nodes), *(it.prompt for it in findings))))
    spend, prompts = journal.spend.by_prompt(numbers), filter(None, map(journal.prompts.get, numbers))
    return Timeline(
        step_filter,
        replace(tree, last_green=max((it.step for it in tree.nodes if it.step in passed), default=None)),
        _reported_steps(project, nodes, findings, drift.separate),
        kept_steps=project.index.steps.count(),
        off_distance=project.settings.goal_off_distance,
        sessions=drift.sessions,
        open_count=len(drift.open),
        findings=findings,
        dismissed=by_cause(project, drift.separate, FindingState.DISMISSED)[::-1],
        prompts={it.number: (it, spend.get(it.number, Spend())) for it in prompts},
    )


def _reported_steps(
    project: Project, nodes: Sequence[Node], findings: Sequence[Finding], separate: Sequence[Finding]
) -> list[ReportedStep]:
    labels, calls = project.journal.labels(), calls_of_steps(project, [it.step for it in nodes])
    flagged = {(it.step, it.path) for it in separate if it.state is FindingState.OPEN}
    by_step = defaultdict(list)
    for finding in findings:
        # The guard files a finding under the latest step, which an earlier prompt may have made.
        by_step[finding.step, finding.prompt if finding.kind.is_from_guard else 0].append(finding)
    return [
        ReportedStep(
            node,
            project.step(n),
            labels.get(n, []),
            project.index.steps.count_changes(n, n),
            _main_changes(project, node, flagged),
            [*by_step[n, 0], *by_step[n, node.prompt]],
            calls.get(n),
        )
        for n, node in ((it.step, it) for it in nodes)
    ]


def _main_changes(project: Project, node: Node, flagged: Container[tuple[int, str | None]]) -> list[Change]:
    """The files of its findings come first, then its main ones, so that a lock file does not use up the budget."""
    if node.work.cause in (Cause.BASELINE, Cause.PRUNED):
        return []
    ranks = {file.path: rank for rank, file in enumerate(node.work.files) if file.own}

    def order(change: Change) -> tuple[bool, int]:
        return (node.step, change.path) not in flagged, ranks.get(change.path, len(node.work.files))

    return sorted(project.index.steps.changes(node.step), key=order)[:MAX_FILES]


def with_diffs(project: Project, step: ReportedStep, budget: int = MAX_CHANGE_DIFF) -> ReportedStep:
    return replace(step, diffs=file_diffs(project, step.changes, budget))
