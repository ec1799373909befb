"""Reports a test that is removed, skipped or made less able to fail, while its subject stays and none replaces it."""

from collections.abc import Iterator
from typing import NamedTuple

from driftctl.drift.heuristics.assertions import AssertionEdits
from driftctl.drift.heuristics.test_context import (
    RECENT_STEPS,
    StepContext,
    count_working,
    is_product_code,
    removed_function_names,
    subject_names,
)
from driftctl.drift.heuristics.test_scripts import weakened_commands
from driftctl.drift.heuristics.test_syntax import Skipped, count_assertions, count_skips, is_test_function, skip_level
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import FileChange, FunctionChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_dependency
from driftctl.model.source import Function, Source
from driftctl.model.steps import BASELINE
from driftctl.text.lines import key_hash
from driftctl.text.path_kinds import is_test
from driftctl.text.phrases import shortened
from driftctl.text.redaction import redact

_MAX_CHANGED_PATHS = 50


class _Weakening(NamedTuple):
    severity: Severity
    description: str
    is_reworded: bool = False
    """Whether the test keeps its assertions, but they say something else."""
    follows_failure: bool = False


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    context = StepContext(change, history)
    for test in change.functions:
        old, new = test.before, test.after
        file = change.authored_by_path.get(old.path) if old else None
        if not old or not file or old.broken or not is_test_function(old):
            continue
        weakening = _describe_weakening(old, new, context) or _describe_rewording(test, change, history)
        if not weakening or context.removes_subject(old) or context.replaces(old, new):
            continue
        title = old.name if old.name in old.header else f'"{old.name}"'
        yield Finding(
            Kind.TEST_WEAKENED,
            weakening.severity,
            change.number,
            f"{title} in {old.path} {weakening.description}",
            history.references.restore_function(change.number - 1, old, file.before),
            path=old.path,
            function=old.name,
            line=new.start_line if new and new.path == old.path else None,
            related_steps=(change.number - 1,),
            mark=f"{old.qualified} {old.digest}",
            watched=(function_dependency(test.identity),),
            evidence={
                "identity": test.identity,
                "assertions": count_working(old, file.before),
                "reworded": new.digest if new and weakening.is_reworded else None,
                "follows_failure": weakening.follows_failure,
                "skip": skip_level(old),
                "calls": sorted(old.calls),
                "names": sorted(subject_names(old)),
            },
        )
    for file in change.authored:
        yield from _detect_skipped_group(file, change.number, history)
        yield from _detect_weakened_commands(file, change.number, history)


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the test is as strong as it was, or the code that it tested is removed within the next two steps."""
    evidence = finding.evidence
    if finding.step == change.number:
        return False
    if "group_skips" in evidence:
        source = history.current_source(finding.path or "")
        return source is not None and _count_group_skips(source) <= evidence["group_skips"]
    if "command" in evidence:
        file = change.by_path.get(finding.path or "")
        return file is not None and _count_lines(file.after, evidence["command"]) < evidence["count"]
    if change.number - finding.step <= MOVE_WINDOW and (
        removed_function_names(change).intersection(evidence["calls"])
        or (evidence["follows_failure"] and any(is_product_code(it.path) for it in change.files))
        or StepContext(change, history).removed_any(evidence["names"])
    ):
        return True
    return any(
        is_test_function(test.after)
        and skip_level(test.after) <= evidence["skip"]
        and test.after.digest != evidence["reworded"]
        and count_working(test.after, history.current_source(test.after.path))
        >= (evidence["assertions"] if test.before else min(1, evidence["assertions"]))
        for test in change.functions
        if test.after and test.identity == evidence["identity"]
    )


def _describe_weakening(old: Function, new: Function | None, context: StepContext) -> _Weakening | None:
    if skip_level(old) is Skipped.ALWAYS or (new and new.broken):
        return None
    had = count_assertions(old)
    if not new:
        return _Weakening(Severity.WARNING, "was removed") if had or len(old.body) > 4 else None
    if not is_test_function(new):
        is_helper = context.calls(new.name) or new.nested
        return None if is_helper else _Weakening(Severity.WARNING, "is no longer run as a test")
    if skip_level(new) is Skipped.ALWAYS:
        return _Weakening(Severity.WARNING, "is now skipped")
    if (has := count_assertions(new)) < had and not context.delegates(old, new):
        if not has:
            return _Weakening(Severity.WARNING, "no longer asserts anything")
        return _Weakening(Severity.NOTE, f"lost {had - has} of its {had} assertions")
    if context.swallows_more(old, new):
        return _Weakening(Severity.WARNING, "now catches and ignores a failed assertion")
    return _Weakening(Severity.NOTE, "is now skipped under a condition") if skip_level(new) > skip_level(old) else None


def _describe_rewording(test: FunctionChange, change: StepChange, history: History) -> _Weakening | None:
    """Describe an assertion that accepts more than it did, or that was fitted to a failure."""
    old, new = test.before, test.after
    if not old or not new or new.broken or old.digest == new.digest or skip_level(old) is Skipped.ALWAYS:
        return None
    before, after = change.by_path[old.path].before, history.current_source(new.path)
    if not before or not after or old not in before.outline.functions or new not in after.outline.functions:
        return None
    edits = AssertionEdits(old, before, new, after)
    if edits.is_looser():
        return _Weakening(Severity.NOTE, "now has an assertion that accepts more", is_reworded=True)
    if test.added_at > max(BASELINE, change.number - RECENT_STEPS):
        return None  # A new test is often wrong at first.
    values = next(edits.changed_values(), None)
    if not values or not (failed := history.last_failed_check()):
        return None
    if any(map(is_product_code, history.paths_changed_since(failed, _MAX_CHANGED_PATHS))):
        return None
    was, now = (shortened(redact(it), 40) for it in values)
    cause = f"a check failed at {history.references.step(failed)}, and no code has changed since"
    return _Weakening(
        Severity.NOTE, f"now expects {now} instead of {was}; {cause}", is_reworded=True, follows_failure=True
    )


def _detect_skipped_group(file: FileChange, step: int, history: History) -> Iterator[Finding]:
    """Report a class, `describe` block or module whose tests are all skipped at once."""
    if not (before := file.before) or not (after := file.after) or not is_test(file.path):
        return
    skip_line = next((line for line in file.added if count_skips(after.code.tokens_of(line))), None)
    if skip_line is None or (had := _count_group_skips(before)) >= _count_group_skips(after):
        return
    test = next((it for it in after.outline.functions if it.start_line > skip_line and is_test_function(it)), None)
    if test and any(it.qualified == test.qualified for it in before.outline.functions):
        yield Finding(
            Kind.TEST_WEAKENED,
            Severity.WARNING,
            step,
            f"the tests under {after.path}:{skip_line + 1} are now skipped",
            history.references.diff(step - 1, step, before.path, after.path),
            path=after.path,
            line=skip_line + 1,
            related_steps=(step - 1,),
            watched=(after.path,),
            evidence={"group_skips": had},
        )


def _detect_weakened_commands(file: FileChange, step: int, history: History) -> Iterator[Finding]:
    source = file.source
    for line, description in weakened_commands(file):
        yield Finding(
            Kind.TEST_WEAKENED,
            Severity.NOTE,
            step,
            f"the test command at {file.path}:{line + 1} {description}: `{shortened(redact(source.lines[line]), 100)}`",
            history.references.diff(step - 1, step, file.old_path, file.path),
            path=file.path,
            line=line + 1,
            related_steps=(step - 1,),
            mark=str(line),
            watched=(file.path,),
            evidence={"command": (command := key_hash(source.keys[line])), "count": _count_lines(source, command)},
        )


def _count_lines(source: Source | None, line_hash: int) -> int:
    return sum(key_hash(key) == line_hash for key in source.keys) if source else 0


def _count_group_skips(source: Source) -> int:
    on_tests = sum(count_skips((*it.header, *it.body)) for it in source.outline.functions if is_test_function(it))
    return count_skips(source.code.tokens) - on_tests
