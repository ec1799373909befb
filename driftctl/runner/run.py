"""Running a command between two snapshots. Nothing that goes wrong in driftctl keeps it from running."""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from driftctl.config.files import load_config
from driftctl.model.calls import SHELL, Call, CheckRun, Outcome
from driftctl.model.findings import Finding
from driftctl.notify.trigger import notify_after
from driftctl.project.open import open_project
from driftctl.project.project import Project
from driftctl.record.evidence import save_evidence
from driftctl.record.snapshot import Snapshot, SnapshotOptions, take_snapshot
from driftctl.runner.results import as_check, attribute_to_step
from driftctl.runner.subprocess_runner import ProcessResult, pass_through
from driftctl.storage.location import Location, OpenMode
from driftctl.system.errors import DatabaseReset, DriftError, RetryCommand, retry_once
from driftctl.system.reporter import Reporter
from driftctl.text.redaction import secret_values
from driftctl.toolcalls.evidence import failure_evidence
from driftctl.toolcalls.excerpts import excerpt_of_command, excerpt_of_result
from driftctl.toolcalls.test_commands import TestCommand, judge_tests

T = TypeVar("T")

_LOCK_TIMEOUT = 5.0


@dataclass(frozen=True)
class RunResult:
    process: ProcessResult
    call: Call | None = None
    """None if it could not be recorded."""
    check: CheckRun | None = None
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class _Start:
    snapshot: Snapshot
    root: Path
    folder: str
    check: TestCommand | None


def relative_cwd(project: Project) -> str:
    """Return the working directory relative to the root, or the root if it is outside the project."""
    return project.location.path(".")


def run(
    locate: Callable[[], Location], argv: Sequence[str], options: SnapshotOptions, reporter: Reporter, *, stdout: int
) -> RunResult:
    """Run and record a command. The store is closed, and so unlocked, while it runs."""

    def begin(project: Project) -> _Start:
        return _Start(take_snapshot(project, options), project.root, relative_cwd(project), as_check(project, argv))

    start = _try_to_record(locate, begin, reporter, "The command runs, but is not recorded.")
    folder = start.root if start and not Path.cwd().is_relative_to(start.root) else None
    began = time.time()
    ending = pass_through(argv, folder, stdout=stdout, reads_terminal=bool(start and start.check))
    seconds = time.time() - began
    if not start:
        return RunResult(ending)

    def finish(project: Project) -> RunResult:
        after = take_snapshot(project, options)
        secrets = secret_values(os.environ)
        command, result = excerpt_of_command(argv, start.folder, secrets), excerpt_of_result(ending.output, secrets)
        steps = start.snapshot.step, after.step
        status = ending.exit_status
        call = Call(after.session, began, seconds, SHELL, command, result, status, *steps, failed=status != 0)
        check = None
        if candidate := start.check or as_check(project, argv, ending.output):
            verdict = judge_tests(candidate, status, ending.output)
            check = CheckRun(steps[0], candidate.key(start.folder), command.excerpt, *verdict)
            check = attribute_to_step(project, check, candidate, shlex.join(argv), after.step)
        with project.locked(), project.journal.db.transaction():
            project.journal.calls.add(call, check)
            if check and check.outcome is Outcome.FAIL:
                failure = failure_evidence(check.command, ending.output)
                save_evidence(project.journal, options.task, failure, after.step, secrets)
        findings = {it.id: it for it in (*start.snapshot.findings, *after.findings)}
        return RunResult(ending, call, check, list(findings.values()))

    return _try_to_record(locate, finish, reporter, "The command ran, but is not recorded.") or RunResult(ending)


def _try_to_record(
    locate: Callable[[], Location], work: Callable[[Project], T], reporter: Reporter, consequence: str
) -> T | None:
    """Do the work on the open project. Any error, even in finding the project, is only a warning."""

    def attempt() -> T:
        location = locate()
        settings, sources = load_config(location.root, reporter)
        timeout = None if "limits.lock_wait" in sources else _LOCK_TIMEOUT  # Someone is waiting for the command.
        with (
            notify_after(location),
            open_project(location, OpenMode.CREATE, reporter, settings=settings, lock_timeout=timeout) as project,
        ):
            return work(project)

    try:
        return retry_once(attempt, (RetryCommand, DatabaseReset))
    except Exception as error:
        reporter.warn(f"{consequence} {error if isinstance(error, (DriftError, OSError)) else repr(error)}")
        return None
    finally:
        reporter.end_progress()  # The command is about to use the terminal.
