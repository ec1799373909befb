"""The results of test and lint runs: which commands count, which step each ran on, and where the work last passed."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.drift.goal_timeline import GoalTimeline
from driftctl.model.calls import CheckRun, Outcome
from driftctl.project.code_changes import code_changes
from driftctl.project.project import Project
from driftctl.source.file_kind import kind_by_name
from driftctl.storage import guard_state
from driftctl.system.paths import basename
from driftctl.text.decoding import printable, well_formed
from driftctl.text.phrases import counted, shortened
from driftctl.toolcalls.shell_parser import from_words
from driftctl.toolcalls.test_commands import (
    DeclaredTest,
    TestCommand,
    follows_edits,
    follows_formatter,
    parse_declared_tests,
    recognize_tests,
)


@dataclass(frozen=True)
class Green:
    """The latest check that passed."""

    check: CheckRun
    changed_since: Sequence[str]
    """The code files that differ at the last step. If there are none, the result still holds."""


def as_check(project: Project, argv: Sequence[str], output: str = "") -> TestCommand | None:
    latest = project.journal.most_recently_active()
    return recognize_tests(from_words(argv), declared_for(project, latest.session if latest else 0), output)


def declared_for(project: Project, session: int) -> list[DeclaredTest]:
    """Return the checks that the user declared. While the gate is armed, use those from when it was armed."""
    if gate := guard_state.read(project.location).gate_for(session):
        return parse_declared_tests(gate.done_when, gate.commands)
    goal = GoalTimeline(project).at(project.index.steps.last() + 1, session)
    return parse_declared_tests(goal.done_when if goal else (), project.settings.checks_commands)


def check_programs(project: Project, session: int) -> tuple[str, ...]:
    return tuple(sorted({stages[0].words[0] for stages in declared_for(project, session)}))


def last_green(project: Project) -> Green | None:
    if not (passed := project.journal.calls.last_pass()) or passed.step > project.last_step():
        return None
    return Green(passed, [it.path for it in code_changes(project, passed.step, project.last_step())])


def last_failure(project: Project) -> CheckRun | None:
    return project.journal.calls.last_failure()


def attribute_to_step(project: Project, check: CheckRun, candidate: TestCommand, command: str, after: int) -> CheckRun:
    """Decide which step a check ran on, given that it began at `check.step` and ended at `after`.

    If existing code changed while it ran, its outcome is unknown.
    """
    if check.outcome is Outcome.UNKNOWN or check.step == after:
        return check
    changes = code_changes(project, check.step, after, also_by_check={after})
    changes = [it for it in changes if not kind_by_name(it.path)]
    is_explained = follows_formatter(candidate) or all(basename(it.path) in command for it in changes)
    if changes and is_explained and follows_edits(candidate, command):
        return check._replace(step=after)
    if not (paths := [it.path for it in changes if it.before]):  # A new file does not affect the result.
        return check
    more = f" and {len(paths) - 1:,} more" if paths[1:] else ""
    reason = well_formed(f"{paths[0]}{more} changed while it ran. Run it again")
    return check._replace(outcome=Outcome.UNKNOWN, reason=reason)


VERBS = {Outcome.PASS: "passed", Outcome.FAIL: "failed", Outcome.UNKNOWN: "proves nothing"}


def check_text(check: CheckRun) -> str:
    return f"step {check.step}, where `{shortened(printable(check.command), 80)}` {VERBS[check.outcome]}"


def green_text(green: Green) -> str:
    changed = len(green.changed_since)
    return f"{check_text(green.check)}; {counted(changed, 'file') if changed else 'no code'} changed since"
