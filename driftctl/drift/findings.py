"""Lists findings for the user, with their cost and state, and dismisses them."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftctl.drift.analyzer import catch_up
from driftctl.drift.causes import merge_by_cause
from driftctl.drift.net_change import MAY_BE_DELIBERATE
from driftctl.drift.old_findings import Counted, split_open
from driftctl.drift.scope_findings import out_of_scope_findings
from driftctl.model.findings import REVERT_KINDS, Finding, FindingState, Kind, Severity
from driftctl.model.prompts import Prompt, PromptRecord, Spend
from driftctl.model.step_references import Command
from driftctl.model.steps import Session
from driftctl.project.log import session_numbers, sessions
from driftctl.project.project import Project
from driftctl.project.prompts import calls_of_steps, prompts_of_steps
from driftctl.system.errors import DriftError
from driftctl.toolcalls.tool_input import quotes_old_text

_MAX_SHOWN = 20
MAX_SESSIONS = 5


@dataclass(frozen=True)
class DriftSummary:
    sessions: Sequence[Session]
    shown: Sequence[Finding]
    open: Sequence[Finding]
    """All open findings that match the filters, whether shown or not."""
    warned_usd: float | None
    """The cost of the steps with an open warning or error."""
    spend: Mapping[int, Spend]
    """The spend of each session."""
    total: Spend
    """The spend of the selected prompt or session, or else of the project."""
    prompts: Mapping[int, Prompt]
    """The prompts of the findings that are shown."""
    entries: Sequence[Finding]
    """What a person is shown: one entry for each cause, even without prompts."""
    separate: Sequence[Finding]
    """Those that were loaded, in any state, before they are merged."""
    more_open: Counter[Severity] = field(default_factory=Counter)
    earlier_sessions: int = 0
    """These two count what a brief summary leaves out of `open` and `sessions`."""


def findings_since(project: Project, step: int) -> list[Finding]:
    """Return the indexed, out-of-scope and guard findings from `step` on."""
    return _with_unindexed(project, project.index.findings.since(step), step)


def open_findings(project: Project, step: int) -> list[Finding]:
    """Return the open findings from `step` on, prepared for the user."""
    indexed = project.index.findings.since(step, open_only=True)
    return _merged(project, _open_among(project, indexed, step))


def count_open(project: Project) -> int:
    indexed, counted = split_open(project, keep=0)
    findings = merge_by_cause(project, _open_among(project, indexed, 0), lambda it: it.prompt)
    return len(findings) + counted.severities.total()


def _with_unindexed(project: Project, indexed: Sequence[Finding], step: int) -> list[Finding]:
    findings = [*indexed, *out_of_scope_findings(project, step), *project.journal.guard_findings.since(step)]
    return sorted(findings, key=lambda it: (it.step, -it.severity.rank))


def _open_among(project: Project, indexed: Sequence[Finding], step: int) -> list[Finding]:
    findings = [it for it in _with_unindexed(project, indexed, step) if it.state is FindingState.OPEN]
    return [it for it in _annotated(project, findings) if it.state is FindingState.OPEN]


def runnable_command(project: Project, command: Command) -> Command:
    """Add the option that selects the store. A replay cannot restore files, so `show` replaces `restore` there."""
    if project.is_replay and command[:1] == ("restore",):
        command = ("show", *command[1:])
    return (*project.location.store_option, *command) if command else ()


def _finding_command(project: Project, finding: Finding) -> Command:
    command = finding.command
    if finding.kind.is_from_guard and not all(map(project.index.steps.commit, finding.related_steps)):
        command = ("log",)  # A step that the command refers to has been pruned.
    elif project.is_replay and "restore" in command[:1] and (finding.merged or finding.kind in REVERT_KINDS):
        command = ("diff", str(finding.step - 1), str(finding.step), *command[command.index("--") :])
    return runnable_command(project, command)


def with_cost_and_state(project: Project, findings: Sequence[Finding]) -> list[Finding]:
    """Prepare findings for the user. Under a prompt, those that have one cause become one."""
    return _merged(project, _annotated(project, findings))


def _merged(
    project: Project, findings: Sequence[Finding], is_merged: Callable[[Finding], object] = lambda it: it.prompt
) -> list[Finding]:
    return [it._replace(command=_finding_command(project, it)) for it in merge_by_cause(project, findings, is_merged)]


def _annotated(project: Project, findings: Sequence[Finding]) -> list[Finding]:
    if not findings:
        return []
    steps, dismissed = project.index.steps, project.journal.dismissed()
    numbers = {it.step for it in findings}
    costs, owners = project.journal.spend.usd_by_step(numbers), prompts_of_steps(project, numbers)
    # An agent that quotes the lines that it takes out knows what it is doing. One that overwrites a file may not.
    calls = calls_of_steps(project, [it.step for it in findings if MAY_BE_DELIBERATE in it.evidence])
    quoted = {step for step, call in calls.items() if quotes_old_text(call.tool)}

    def annotate(finding: Finding) -> Finding:
        is_own_step = finding.kind is not Kind.REQUEST_REPEATED or steps.session_of(finding.step) == finding.session
        step_cost = costs.get(finding.step) if is_own_step else None
        return finding._replace(
            severity=Severity.NOTE
            if finding.step in quoted and MAY_BE_DELIBERATE in finding.evidence
            else finding.severity,
            cost_usd=finding.cost_usd if finding.kind.is_from_guard else step_cost,
            prompt=finding.prompt if finding.kind.is_from_guard else finding.prompt or owners.get(finding.step),
            state=FindingState.DISMISSED if dismissed and finding.id in dismissed else finding.state,
        )

    return [annotate(finding) for finding in findings if finding.kind not in project.settings.rules_off]


def summarize_drift(
    project: Project,
    *,
    everything: bool = False,
    session: int | None = None,
    prompt: PromptRecord | None = None,
    kinds: Collection[Kind] = (),
    brief: bool = False,
) -> DriftSummary:
    """With `brief`, and no other argument, what the default view does not list is counted and not loaded."""
    brief = brief and not (everything or session is not None or prompt or kinds)
    selected_sessions = sessions(project, only=session, latest=MAX_SESSIONS if brief else 0)
    if prompt:
        selected_sessions = [it for it in selected_sessions if it.number == prompt.prompt.session]
    if brief:
        catch_up(project)
        indexed, counted = split_open(project, keep=_MAX_SHOWN)
        separate = _open_among(project, indexed, 0)
    else:
        counted = Counted(Counter(), [])
        separate = [it for it in _all_findings(project, kinds) if session in (None, it.session)]
    separate = [it for it in separate if not prompt or it.prompt == prompt.number]
    findings = _merged(project, separate)
    still_open = [finding for finding in findings if finding.state is FindingState.OPEN]
    warned = [it for it in still_open if it.severity is not Severity.NOTE]
    # A guard finding's cost was spent after its step, so it is part of the next step's cost.
    costs = {it.step + 1: it.cost_usd for it in warned if it.cost_usd is not None and it.kind.is_from_guard}
    costs |= {it.step: it.cost_usd for it in warned if it.cost_usd is not None and not it.kind.is_from_guard}
    costs |= project.journal.spend.usd_by_step(costs.keys() & counted.warned_steps)
    older_usd = project.journal.spend.known_usd([it for it in counted.warned_steps if it not in costs])
    shown = entries = findings
    if not everything:
        shown = _most_urgent(still_open)
        entries = _most_urgent(by_cause(project, separate, FindingState.OPEN))
    warned_usd = round(sum(costs.values(), older_usd or 0), 6) if costs or older_usd is not None else None
    prompts = {it.number: it for it in map(project.journal.prompts.get, {it.prompt for it in (*shown, *entries)}) if it}
    spend = project.journal.spend.by_session(selected_sessions[0].number if brief else 0)
    total, earlier = selected_spend(project, session, prompt), len(session_numbers(project)) - len(selected_sessions)
    left_out: dict[str, Any] = {"more_open": counted.severities, "earlier_sessions": earlier} if brief else {}
    return DriftSummary(
        selected_sessions, shown, still_open, warned_usd, spend, total, prompts, entries, separate, **left_out
    )


def _most_urgent(findings: Sequence[Finding]) -> list[Finding]:
    """Choose errors, then warnings, then notes, and the latest of each. They stay in their order."""
    chosen = {it.id for it in sorted(findings, key=lambda it: (it.urgency, -it.step))[:_MAX_SHOWN]}
    return [it for it in findings if it.id in chosen]


def selected_spend(project: Project, session: int | None, prompt: PromptRecord | None) -> Spend:
    spend = project.journal.spend
    return prompt.spend if prompt else spend.total() if session is None else spend.of_session(session)


def set_dismissed(
    project: Project,
    ids: Sequence[str],
    kinds: Collection[Kind] = (),
    before: str | None = None,
    *,
    undo: bool = False,
    whole_cause: bool = False,
) -> list[Finding]:
    """Dismiss the open findings that match every filter that is given, or undo that, and return them.

    An id may be a prefix. Under a prompt, or with `whole_cause`, it stands for all the findings of its cause.
    """
    end, state = project.step_named(before) if before else None, FindingState.DISMISSED if undo else FindingState.OPEN
    separate = _all_findings(project, kinds=() if ids else kinds)
    chosen = by_cause(project, separate, state, lambda it: whole_cause or it.prompt)
    if ids:
        known = list({it.id: it for it in (*_merged(project, separate, lambda _: False), *chosen)}.values())
        chosen = list({(finding := _find_by_prefix(known, prefix)).id: finding for prefix in ids}.values())
    chosen = [it for it in chosen if (not kinds or it.kind in kinds) and (not end or it.step < end)]
    chosen = [it for it in chosen if it.state is state]
    change = project.journal.undismiss if undo else project.journal.dismiss
    with project.locked(), project.journal.db.transaction():
        change(it for finding in chosen for it in finding.merged or [finding.id])
    # A finding may have been resolved while it was dismissed.
    states = {it.id: it.state for it in _all_findings(project, ())} if undo else {}
    return [it._replace(state=states.get(it.id, FindingState.DISMISSED)) for it in chosen]


def by_cause(
    project: Project,
    separate: Sequence[Finding],
    state: FindingState,
    is_merged: Callable[[Finding], object] = lambda _: True,
) -> list[Finding]:
    """Return the findings in one state, merged as they are while open."""
    as_open = [it._replace(state=FindingState.OPEN) for it in separate if it.state is state]
    return [it._replace(state=state) for it in _merged(project, as_open, is_merged)]


def _all_findings(project: Project, kinds: Collection[Kind]) -> list[Finding]:
    catch_up(project)
    return _annotated(project, [it for it in findings_since(project, 0) if not kinds or it.kind in kinds])


def _find_by_prefix(findings: Sequence[Finding], prefix: str) -> Finding:
    matches = [finding for finding in findings if prefix and finding.id.startswith(prefix)]
    if len(matches) == 1:
        return matches[0]
    error = f"{len(matches)} findings have an id that starts with" if matches else "There is no finding"
    raise DriftError(f"{error} {prefix}. Nothing was changed. `driftctl drift --all` lists the ids.")
