"""Collects the data of a report, limited to a size that a browser opens quickly."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftctl.drift.findings import summarize_drift
from driftctl.drift.tree import build_goal_tree
from driftctl.model.findings import Finding
from driftctl.model.goal import Node, Tree
from driftctl.model.prompts import PromptRecord, Spend
from driftctl.model.steps import Cause, Change, Session, Step
from driftctl.project.project import Project
from driftctl.report.diffs import FileDiff, file_diff

MAX_STEPS = 2000
MAX_FINDINGS = 200
MAX_FILES = 40
MAX_TOTAL_DIFF = 4_000_000
"""The characters of all diffs together. The steps share them, so that one huge step cannot crowd out the others."""
MAX_STEP_DIFF = 60_000
MAX_FILE_DIFF = 20_000


@dataclass(frozen=True)
class ReportedStep:
    node: Node
    step: Step
    labels: Sequence[str]
    file_count: int
    changes: Sequence[Change] = ()
    """The changes of its main files. The baseline has none, because it holds the whole project."""
    diffs: Sequence[FileDiff] = ()


@dataclass(frozen=True)
class ReportedPrompt:
    text: str
    spend: Spend


@dataclass(frozen=True)
class Report:
    name: str
    tree: Tree
    steps: Sequence[ReportedStep]
    """The latest of the tree's steps, oldest first."""
    last_step: int
    kept_steps: int
    session: int | None
    prompt: int | None
    sessions: Sequence[Session]
    findings: Sequence[Finding]
    """The most severe and most recent open findings."""
    open_findings: Sequence[Finding]
    off_distance: float
    store_option: tuple[str, ...]
    prompts: Mapping[int, ReportedPrompt] = field(default_factory=dict)
    """The prompts of the steps and findings, and the selected one."""


def build_report(
    project: Project, *, session: int | None = None, prompt: PromptRecord | None = None, everything: bool = False
) -> Report:
    report = report_without_diffs(project, MAX_STEPS, session=session, prompt=prompt, everything=everything)
    steps: list[ReportedStep] = []
    budget = MAX_TOTAL_DIFF
    for done, step in enumerate(report.steps):
        # A small step's unused share goes to the later steps, which are read most.
        steps.append(with_diffs(project, step, min(MAX_STEP_DIFF, budget // (len(report.steps) - done))))
        budget -= sum(diff.size for diff in steps[-1].diffs)
        project.reporter.progress("Reading diffs", done + 1, len(report.steps))
    return replace(report, steps=steps)


def report_without_diffs(
    project: Project, max_steps: int, *, session: int | None, everything: bool, prompt: PromptRecord | None = None
) -> Report:
    """Return a report whose steps have no diffs yet."""
    tree = build_goal_tree(project, session=session, prompt=prompt, everything=everything)
    drift = summarize_drift(project, session=session, prompt=prompt)
    labels, table = project.journal.labels(), project.index.steps
    steps = []
    for node in tree.nodes[-max_steps:]:
        step, file_count = project.step(node.step), table.count_changes(node.step, node.step)
        steps.append(ReportedStep(node, step, labels.get(node.step, []), file_count, _main_changes(project, node)))
    prompts = [*(it.node.prompt for it in steps), *(it.prompt for it in drift.open), prompt.number if prompt else None]
    return Report(
        name=project.root.name,
        tree=tree,
        steps=steps,
        last_step=project.last_step(),
        kept_steps=table.count(),
        session=session,
        prompt=prompt.number if prompt else None,
        sessions=drift.sessions,
        findings=sorted(drift.open, key=lambda it: (it.urgency, -it.step))[:MAX_FINDINGS],
        open_findings=drift.open,
        off_distance=project.settings.goal_off_distance,
        store_option=project.location.store_option,
        prompts=_reported_prompts(project, prompts),
    )


def _reported_prompts(project: Project, numbers: Iterable[int | None]) -> dict[int, ReportedPrompt]:
    wanted = set(filter(None, numbers))
    spend, prompts = project.journal.spend.by_prompt(wanted), filter(None, map(project.journal.prompts.get, wanted))
    return {it.number: ReportedPrompt(it.text, spend.get(it.number, Spend())) for it in prompts}


def _main_changes(project: Project, node: Node) -> list[Change]:
    """Return the step's changes, its main files first, so that a lock file does not use up the diff budget."""
    if node.work.cause in (Cause.BASELINE, Cause.PRUNED):
        return []
    ranks = {file.path: rank for rank, file in enumerate(node.work.files) if file.own}
    changes = sorted(project.index.steps.changes(node.step), key=lambda it: ranks.get(it.path, len(node.work.files)))
    return changes[:MAX_FILES]


def with_diffs(project: Project, step: ReportedStep, budget: int = MAX_STEP_DIFF) -> ReportedStep:
    diffs: list[FileDiff] = []
    for change in step.changes:
        if budget <= 0:
            break
        diffs.append(file_diff(project, change, min(budget, MAX_FILE_DIFF)))
        budget -= diffs[-1].size
    return replace(step, diffs=diffs)
