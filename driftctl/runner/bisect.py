"""Finding the first step at which a command fails, without touching the project."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from driftctl.model.calls import Outcome
from driftctl.model.steps import Change, Skip, Step
from driftctl.project.project import Project
from driftctl.record.snapshot import SnapshotOptions, capture, current_task
from driftctl.runner.bisect_sandbox import Trial, leaks
from driftctl.runner.bisect_search import Result, Search
from driftctl.runner.results import as_check
from driftctl.runner.run import relative_cwd
from driftctl.runner.subprocess_runner import ENDING_SIGNALS, NOT_FOUND, NOT_RUNNABLE, ProcessResult, handling
from driftctl.storage import layout
from driftctl.system.errors import DriftError, UsageError
from driftctl.system.paths import folders_above
from driftctl.toolcalls.excerpts import command_trace
from driftctl.worktree.git.ls_files import on_disk

SKIP = 125
LINK_ADVICE = "If it needs something that steps do not hold, such as node_modules or .env, share that with --link."
Reporter = Callable[[int, Result, ProcessResult], None]


@dataclass(frozen=True)
class Bisection:
    first_bad: Step | None
    """The earliest that is known to fail. None if the last step passes."""
    last_good: int | None
    results: Mapping[int, Result]
    endings: Mapping[int, ProcessResult]
    changes: Sequence[Change]
    """Those of the first bad step."""
    store_option: tuple[str, ...]

    @property
    def candidates(self) -> list[int]:
        """More than one, where skipped or pruned steps hide the answer."""
        if not self.first_bad:
            return []
        return list(range((self.last_good or 0) + 1, self.first_bad.number + 1))


def bisect(
    project: Project, argv: Sequence[str], links: Sequence[str], good: str | None, bad: str | None, report: Reporter
) -> Bisection:
    first = project.step_named(good) if good else None
    last = project.step_named(bad) if bad else _present(project)
    if first is not None and first >= last:
        raise UsageError(f"The good step, {first}, must come before the bad one, {last}.")
    trial = _prepare(project, argv, links, last)
    endings: dict[int, ProcessResult] = {}

    def attempt(step: int) -> Result:
        ending = endings[step] = trial.on(project, step)
        if step == last and ending.exit_status == NOT_FOUND and ending.refusal and "/" not in argv[0]:
            raise DriftError(f"{ending.refusal}. Check its name, and PATH.")
        # A script that a step does not have yet cannot judge it. One that the bad step has lost is the failure itself.
        is_absent = ending.exit_status == NOT_FOUND != endings[last].exit_status
        is_skipped = ending.exit_status == SKIP or (is_absent and bool(ending.refusal))
        result = Result.SKIPPED if is_skipped else Result.BAD if ending.exit_status else Result.GOOD
        report(step, result, ending)
        return result

    search = Search(project.index.steps.numbers(), attempt)
    with handling(ENDING_SIGNALS, signal.default_int_handler):
        last_good, first_bad = _search(project, search, trial, first, last)
    if first_bad and last_good is None and (ending := endings[last]).exit_status in (NOT_FOUND, NOT_RUNNABLE):
        cause = ending.refusal or f"It ended with status {ending.exit_status}"
        raise DriftError(f"The command could not be run at any step. {cause}.\n{LINK_ADVICE}")
    return Bisection(
        project.step(first_bad) if first_bad else None,
        last_good,
        search.results,
        endings,
        project.index.steps.changes(first_bad) if first_bad and first_bad > search.steps[0] else [],
        (*project.location.repo_option, *project.location.store_option),
    )


def _search(
    project: Project, search: Search, trial: Trial, first: int | None, last: int
) -> tuple[int | None, int | None]:
    floor = first or search.steps[0]
    backwards = (step for step in reversed(search.steps) if floor <= step <= last)
    end = next((step for step in backwards if search.at(step) is not Result.SKIPPED), None)
    if end is None:
        raise DriftError(f"The command skipped every step from {floor} to {last}, by ending with status {SKIP}.")
    if search.at(end) is Result.GOOD:
        return end, None
    # It is tried again: what passed in the project may fail in a copy, and would put the blame on the next step.
    if known := first or _last_pass(project, trial, end):
        if search.at(known) is Result.GOOD:
            return search.narrow(known)
        if first and search.at(first) is Result.BAD:
            raise DriftError(f"The command fails at step {first} too, which was given as good.\n{LINK_ADVICE}")
        if search.at(known) is Result.BAD:
            project.reporter.warn(f"The command passed on step {known}, but fails on a copy of it. {LINK_ADVICE}")
    if found := search.find_good(floor, end):
        return search.narrow(found)
    return None, min(step for step, result in search.results.items() if result is Result.BAD)


def _present(project: Project) -> int:
    """The failure that the user has just seen may be in files that no step holds yet."""
    last = project.last_step()
    manifest = layout.read_manifest(project.location.store)
    if manifest != layout.Manifest(project.root) or not project.root.is_dir():
        return last
    with project.locked():
        return capture(project, SnapshotOptions(task=current_task(project))).step


def _prepare(project: Project, argv: Sequence[str], links: Sequence[str], last: int) -> Trial:
    shared = list(dict.fromkeys(project.location.path(link) for link in links))
    state = project.state(last)
    stored = set(state.files).union(*map(folders_above, state.files))
    for path in shared:
        if not path:
            raise UsageError("--link cannot share the whole project: every step would look the same.")
        if not os.path.lexists(on_disk(project.root, path)):
            raise DriftError(f"There is no {path} in the project to share. Check --link.")
        if path in stored:
            project.reporter.warn(f"{path} is shared, so every step is tried with what it holds now.")
    for leak in leaks(project.root, stored, argv, shared):
        project.reporter.warn(leak)
    if lacking := sorted(
        it for it, why in state.skipped.items() if why in (Skip.TOO_LARGE, Skip.MISSING) and it not in shared
    ):
        project.reporter.warn(f"Some files are stale or absent in the copies, such as {lacking[0]}. --link shares one.")
    return Trial(argv, relative_cwd(project), shared, stored)


def _last_pass(project: Project, trial: Trial, before: int) -> int | None:
    """The latest step on which `run` saw this command succeed."""
    calls = project.journal.calls
    steps = [calls.last_success(command_trace(trial.argv, trial.folder).digest, before) or 0]
    if check := as_check(project, trial.argv):
        key = check.key(trial.folder)
        steps += [it.step for it in calls.checks() if (it.key, it.outcome) == (key, Outcome.PASS) and it.step < before]
    return max(filter(project.index.steps.commit, steps), default=None)
