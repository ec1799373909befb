"""Checks against steps: which commands are checks, which files each ran on, and where the work last passed."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from driftctl.changes.nature import nature_by_name
from driftctl.guard.checks import Candidate, follows_edits, recognise
from driftctl.guard.declared import Declared, declared_checks
from driftctl.guard.evidence import voids_a_check
from driftctl.guard.shell import from_words
from driftctl.model.checks import Check, Outcome
from driftctl.model.paths import basename
from driftctl.model.source import Nature
from driftctl.model.steps import Change
from driftctl.text.decoding import well_formed
from driftctl.workflows.goals import Goals
from driftctl.workflows.live import switches
from driftctl.workflows.project import Project


@dataclass(frozen=True)
class Green:
    """The latest check that passed."""

    check: Check
    changed_since: Sequence[str]
    """The code that differs at the last step. With none, the check still holds."""


def outcomes_by_step(project: Project) -> dict[int, Outcome]:
    """Where several checks ran on a step, a failure outweighs a pass, and either outweighs an unknown."""
    weight = (Outcome.UNKNOWN, Outcome.PASS, Outcome.FAIL)
    checks = sorted(project.journal.calls.checks(), key=lambda it: (it.step, weight.index(it.outcome)))
    return {it.step: it.outcome for it in checks}


def as_check(project: Project, argv: Sequence[str]) -> Candidate | None:
    latest = project.journal.most_recently_active()
    return recognise(from_words(argv), declared_for(project, latest.session if latest else 0))


def declared_for(project: Project, session: int) -> list[Declared]:
    """While the gate is armed, those that were declared when it was."""
    if gate := switches.read(project.location).gate_for(session):
        return declared_checks(gate.done_when, gate.commands)
    goal = Goals(project).at(project.index.ledger.last() + 1, session)
    return declared_checks(goal.done_when if goal else (), project.settings.checks_commands)


def check_programs(project: Project, session: int) -> tuple[str, ...]:
    return tuple(sorted({stages[0].words[0] for stages in declared_for(project, session)}))


def last_green(project: Project) -> Green | None:
    passed = [it for it in project.journal.calls.checks() if it.outcome is Outcome.PASS]
    if not passed or passed[-1].step > project.last_step():
        return None
    return Green(passed[-1], [it.path for it in code_changes(project, passed[-1].step, project.last_step())])


def last_failure(project: Project) -> Check | None:
    """The latest check that failed, and has not passed since."""
    latest = {it.key: it for it in project.journal.calls.checks() if it.outcome is not Outcome.UNKNOWN}
    return max((it for it in latest.values() if it.outcome is Outcome.FAIL), key=lambda it: it.step, default=None)


def placed(
    project: Project, check: Candidate, command: str, verdict: tuple[Outcome, str], before: int, after: int
) -> tuple[int, Outcome, str]:
    """The step that a check ran on, and its verdict. If files changed under it, neither step is sure to be that one."""
    if verdict[0] is Outcome.UNKNOWN or before == after:
        return before, *verdict
    changes = [it for it in code_changes(project, before, after, also_by_check={after}) if not nature_by_name(it.path)]
    if changes and all(basename(it.path) in command for it in changes) and follows_edits(check, command):
        return after, *verdict
    if not (paths := [it.path for it in changes if it.before]):  # A new file disturbs nothing.
        return before, *verdict
    more = f" and {len(paths) - 1:,} more" if paths[1:] else ""
    return before, Outcome.UNKNOWN, well_formed(f"{paths[0]}{more} changed while it ran. Run it again")


def code_changes(project: Project, before: int, after: int, also_by_check: Set[int] = frozenset()) -> list[Change]:
    by_checks = project.journal.calls.steps_made_by_checks() | also_by_check

    def is_output(change: Change) -> bool:
        """Nothing but checks ever wrote it. Source code is more likely someone's edit during a check."""
        if not all(it.step in by_checks for it in project.index.ledger.versions(change.path, before=after + 1)):
            return False
        return not change.after or project.sources.of(change.path, change.after).nature is not Nature.CODE

    changes = project.shadow.changes(project.commit(before), project.commit(after))
    return [it for it in changes if voids_a_check(it.path) and not is_output(it)]
