"""Finds the first step at which a command fails, without touching the project's files."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from driftctl.model.calls import Outcome
from driftctl.model.steps import Change, Skip, Step
from driftctl.project.project import Project
from driftctl.record.snapshot import SnapshotOptions, capture, current_task
from driftctl.runner.bisect_sandbox import Sandbox, leak_warnings
from driftctl.runner.bisect_search import Result, Search
from driftctl.runner.results import as_check
from driftctl.runner.run import relative_cwd
from driftctl.runner.subprocess_runner import NOT_FOUND, NOT_RUNNABLE, STOP_SIGNALS, ProcessResult, signal_handler
from driftctl.storage import layout
from driftctl.system.errors import DriftError, UsageError
from driftctl.system.paths import folders_above
from driftctl.toolcalls.excerpts import excerpt_of_command
from driftctl.worktree.git.layout import on_disk

SKIP_STATUS = 125
LINK_ADVICE = "If it needs something that steps do not hold, such as node_modules or .env, share that with --link."
Listener = Callable[[int, Result, ProcessResult], None]


@dataclass(frozen=True)
class Bisection:
    first_bad: Step | None
    """The earliest step known to fail, or None if the last step passes."""
    last_good: int | None
    results: Mapping[int, Result]
    processes: Mapping[int, ProcessResult]
    changes: Sequence[Change]
    """The changes of the first bad step."""
    store_option: tuple[str, ...]

    @property
    def candidates(self) -> list[int]:
        """Return the steps that may be the first bad one. There are several if some were skipped or pruned."""
        if not self.first_bad:
            return []
        return list(range((self.last_good or 0) + 1, self.first_bad.number + 1))


def bisect(
    project: Project, argv: Sequence[str], links: Sequence[str], good: str | None, bad: str | None, listener: Listener
) -> Bisection:
    first = project.step_named(good) if good else None
    last = project.step_named(bad) if bad else _current_step(project)
    if first is not None and first >= last:
        raise UsageError(f"The good step, {first}, must come before the bad one, {last}.")
    sandbox = _make_sandbox(project, argv, links, last)
    processes: dict[int, ProcessResult] = {}

    def attempt(step: int) -> Result:
        process = processes[step] = sandbox.run(project, step)
        if step == last and process.exit_status == NOT_FOUND and process.start_error and "/" not in argv[0]:
            raise DriftError(f"{process.start_error}. Check its name, and PATH.")
        # Skip a step that predates the script. If the bad step lacks the script too, that is the failure itself.
        is_absent = process.exit_status == NOT_FOUND != processes[last].exit_status
        is_skipped = process.exit_status == SKIP_STATUS or (is_absent and bool(process.start_error))
        result = Result.SKIPPED if is_skipped else Result.BAD if process.exit_status else Result.GOOD
        listener(step, result, process)
        return result

    search = Search(project.index.steps.numbers(), attempt)
    with signal_handler(STOP_SIGNALS, signal.default_int_handler):
        last_good, first_bad = _search(project, search, sandbox, first, last)
    if first_bad and last_good is None and (process := processes[last]).exit_status in (NOT_FOUND, NOT_RUNNABLE):
        cause = process.start_error or f"It ended with status {process.exit_status}"
        raise DriftError(f"The command could not be run at any step. {cause}.\n{LINK_ADVICE}")
    return Bisection(
        project.step(first_bad) if first_bad else None,
        last_good,
        search.results,
        processes,
        project.index.steps.changes(first_bad) if first_bad and first_bad > search.steps[0] else [],
        (*project.location.repo_option, *project.location.store_option),
    )


def _search(
    project: Project, search: Search, sandbox: Sandbox, first: int | None, last: int
) -> tuple[int | None, int | None]:
    floor = first or search.steps[0]
    backwards = (step for step in reversed(search.steps) if floor <= step <= last)
    end = next((step for step in backwards if search.test(step) is not Result.SKIPPED), None)
    if end is None:
        raise DriftError(f"The command skipped every step from {floor} to {last}, by ending with status {SKIP_STATUS}.")
    if search.test(end) is Result.GOOD:
        return end, None
    # Retest the known good step. If it fails only in a copy, the next step would be blamed wrongly.
    if known := first or _last_pass(project, sandbox, end):
        if search.test(known) is Result.GOOD:
            return search.narrow(known)
        if first and search.test(first) is Result.BAD:
            raise DriftError(f"The command fails at step {first} too, which was given as good.\n{LINK_ADVICE}")
        if search.test(known) is Result.BAD:
            project.reporter.warn(f"The command passed on step {known}, but fails on a copy of it. {LINK_ADVICE}")
    if found := search.find_good(floor, end):
        return search.narrow(found)
    return None, min(step for step, result in search.results.items() if result is Result.BAD)


def _current_step(project: Project) -> int:
    """Take a snapshot if possible, and return the last step. The failure may be in edits that are not yet recorded."""
    last = project.last_step()
    manifest = layout.read_manifest(project.location.store)
    if not manifest or manifest.replay or manifest.root != project.root or not project.root.is_dir():
        return last
    with project.locked():
        return capture(project, SnapshotOptions(task=current_task(project))).step


def _make_sandbox(project: Project, argv: Sequence[str], links: Sequence[str], last: int) -> Sandbox:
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
    for warning in leak_warnings(project.root, stored, argv, shared):
        project.reporter.warn(warning)
    skipped = {path for path, reason in state.skipped.items() if reason in (Skip.TOO_LARGE, Skip.MISSING)}
    if missing := sorted(skipped.difference(shared)):
        project.reporter.warn(f"Some files are stale or absent in the copies, such as {missing[0]}. --link shares one.")
    return Sandbox(argv, relative_cwd(project), shared, stored)


def _last_pass(project: Project, sandbox: Sandbox, before: int) -> int | None:
    """Return the latest step on which `run` saw this command succeed."""
    calls = project.journal.calls
    steps = [calls.last_success(excerpt_of_command(sandbox.argv, sandbox.folder).digest, before) or 0]
    if check := as_check(project, sandbox.argv):
        key = check.key(sandbox.folder)
        steps += [
            it.step for it in calls.test_runs() if (it.key, it.outcome) == (key, Outcome.PASS) and it.step < before
        ]
    return max(filter(project.index.steps.commit, steps), default=None)
