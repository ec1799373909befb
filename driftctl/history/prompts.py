"""Listing prompts, and describing all that was done for one."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.drift.analyzer import catch_up
from driftctl.drift.findings import open_findings
from driftctl.history.diff import changed_functions
from driftctl.history.prompt_changes import names_then, net_change, prompt_named, touches
from driftctl.model.changes import FunctionChange
from driftctl.model.findings import Finding
from driftctl.model.prompts import Prompt, PromptCall, PromptRecord, Spend
from driftctl.model.steps import Change
from driftctl.project.line_counts import FileStat, file_stat
from driftctl.project.log import sessions, unknown_path
from driftctl.project.project import Project
from driftctl.project.prompts import calls_of_steps, newest_first, records_of

DEFAULT_LIMIT = 20


@dataclass(frozen=True)
class PromptFilter:
    since: float | None = None
    session: int | None = None
    text: str | None = None
    path: str | None = None
    task: str | None = None
    number: int | None = None

    def matches(self, prompt: Prompt) -> bool:
        """Test all but the path."""
        return (
            (self.since is None or prompt.time >= self.since)
            and self.session in (None, prompt.session)
            and self.number in (None, prompt.number)
            and self.task in (None, prompt.task)
            and " ".join((self.text or "").casefold().split()) in " ".join(prompt.text.casefold().split())
        )


@dataclass(frozen=True)
class PromptWork:
    record: PromptRecord
    files: Sequence[FileStat]
    """Its net change."""
    findings: Sequence[Finding]
    """Those that are open."""


@dataclass(frozen=True)
class PromptList:
    prompts: Sequence[PromptWork]
    """Oldest first."""
    spend: Spend
    total: Spend
    """All that was spent in the project."""
    recorded: int
    has_earlier: bool


@dataclass(frozen=True)
class PromptDetail:
    work: PromptWork
    calls: Sequence[tuple[PromptCall, int | None]]
    """Each with the last step that it made."""
    functions: Sequence[FunctionChange]


def list_prompts(project: Project, wanted: PromptFilter, limit: int | None = DEFAULT_LIMIT) -> PromptList:
    """Return the latest prompts that match. A path is followed through renames."""
    project.last_step()
    if wanted.session is not None:
        sessions(project, only=wanted.session)
    if wanted.path and not project.index.steps.has_changed(wanted.path):
        raise unknown_path(wanted.path)
    found: list[tuple[PromptRecord, Sequence[Change]]] = []
    former = project.index.steps.former_names(wanted.path) if wanted.path else {}
    batches = (list(filter(wanted.matches, it)) for it in newest_first(project, DEFAULT_LIMIT + 1))
    for record in (it for batch in batches for it in records_of(project, batch)):
        changes = net_change(project, record).changes
        if wanted.path is None or touches(changes, {wanted.path, *names_then(record, former)}):
            found.append((record, changes))
        if limit and len(found) > limit:
            break
    shown, journal = found[:limit][::-1], project.journal
    spend = journal.spend.of_prompts([record.number for record, _ in shown])
    has_earlier = len(found) > len(shown)
    return PromptList(_work(project, shown), spend, journal.spend.total(), journal.prompts.last_number(), has_earlier)


def describe_prompt(project: Project, name: str) -> PromptDetail:
    project.last_step()
    record = prompt_named(project, name)
    (work,) = _work(project, [(record, net_change(project, record).changes)])
    return detail_of(project, work)


def detail_of(project: Project, work: PromptWork) -> PromptDetail:
    calls = project.journal.calls.of_prompt(work.record.number)
    steps = sorted({step for it in calls for step in range(it.step_before + 1, it.step_after + 1)})
    made = {call.number: step for step, call in sorted(calls_of_steps(project, steps).items())}
    functions = changed_functions(project, [it.change for it in work.files])
    return PromptDetail(work, [(it, made.get(it.number)) for it in calls], functions)


def _work(project: Project, prompts: Sequence[tuple[PromptRecord, Sequence[Change]]]) -> list[PromptWork]:
    if not prompts:
        return []
    catch_up(project)
    first = min(record.prompt.step for record, _ in prompts)
    found = open_findings(project, first)
    return [
        PromptWork(
            record, [file_stat(project, it) for it in changes], [it for it in found if it.prompt == record.number]
        )
        for record, changes in prompts
    ]
