"""How the store is doing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from driftctl.model.checks import Check
from driftctl.model.finding import Standing
from driftctl.model.steps import Skip, Spend, Step
from driftctl.snapshots import store
from driftctl.workflows.analyse import analysed_steps, faults
from driftctl.workflows.checks import Green, last_failure, last_green
from driftctl.workflows.findings import findings_since, presented
from driftctl.workflows.project import Project
from driftctl.workflows.steps import sessions


@dataclass(frozen=True)
class Status:
    root: Path
    store: Path
    replay: bool = False
    size: int = 0
    last: Step | None = None
    sessions: int = 0
    files: int = 0
    skipped: Mapping[str, Skip] = field(default_factory=dict)
    open_findings: int = 0
    pending_steps: int = 0
    spend: Spend = field(default_factory=Spend)
    green: Green | None = None
    failing: Check | None = None
    degraded: Sequence[str] = ()


def status(project: Project) -> Status:
    ledger, folder = project.index.ledger, project.location.store
    if not (last := ledger.last()):
        return Status(project.root, folder, size=store.size_of(folder))
    set_aside = [f"A damaged journal was set aside as {path}" for path in sorted(folder.glob("journal.damaged-*.db"))]
    return Status(
        root=project.root,
        store=folder,
        replay=project.is_replay,
        size=store.size_of(folder),
        last=project.step(last),
        sessions=len(sessions(project)),
        files=ledger.count_files(),
        skipped=ledger.skipped(last),
        open_findings=sum(it.state is Standing.OPEN for it in presented(project, findings_since(project, 0))),
        pending_steps=last - analysed_steps(project),
        spend=project.journal.total_spend(),
        green=last_green(project),
        failing=last_failure(project),
        degraded=[*faults(project), *set_aside],
    )
