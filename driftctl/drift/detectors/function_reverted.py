"""A function's body goes back to an earlier version while its file does not."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from driftctl.drift.heuristics.trivia import differs_in_trivia
from driftctl.drift.history import History
from driftctl.model.changes import Body, ChangeOrigin, FunctionChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_watch
from driftctl.model.source import Function


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    blamed = {file.path for file in change.blamed}
    reverted = [
        (it, it.before, it.after, steps)
        for it in change.functions
        if it.before and it.after and it.after.path in blamed and _changes_body(it.before, it.after)
        if (steps := _steps_since(it.after, history.bodies_of(it)))
    ]
    # A function around a reverted one is often reverted with it, for the same cause.
    around = {(new.path, new.container) for _, _, new, _ in reverted}
    for it, old, new, (earlier, *undone) in reverted:
        if (new.path, new.qualified) in around:
            continue
        yield Finding(
            Kind.FUNCTION_REVERTED,
            Severity.NOTE if _undoes_trivia(it, change) else Severity.WARNING,
            change.number,
            f"{new.qualified} in {new.path} is back to its version of {history.cite.step(earlier)}, "
            f"which undoes {history.cite.steps(undone)}",
            history.cite.diff(change.number - 1, change.number, old.path, new.path),
            path=new.path,
            function=new.name,
            line=new.start_line,
            related_steps=(earlier, *undone),
            mark=f"{new.qualified} {new.digest}",
            watched=(function_watch(it.identity),),
            evidence={"undone": old.digest, "identity": it.identity},
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """The undone version is given back."""
    return any(
        it.after and (it.identity, it.after.digest) == (finding.evidence["identity"], finding.evidence["undone"])
        for it in change.functions
        if (file := change.by_path.get(it.function.path)) and file.maker is not ChangeOrigin.AUTHOR
    )


def _changes_body(old: Function, new: Function) -> bool:
    """Mending a syntax error is no revert."""
    return old.digest != new.digest and not old.broken and not new.broken


def _steps_since(function: Function, bodies: Sequence[Body]) -> list[int]:
    """The step that last wrote this body, and each that changed it since."""
    versions = [next(same) for _, same in groupby((it for it in bodies if it.digest), lambda it: it.digest)]
    for position in range(len(versions) - 2, -1, -1):
        if versions[position].digest == function.digest:
            return [version.step for version in versions[position:]]
    return []


def _undoes_trivia(it: FunctionChange, change: StepChange) -> bool:
    assert it.before and it.after
    old, new = change.by_path.get(it.before.path), change.by_path[it.after.path]
    if not old or not old.before or not new.after or it.before not in old.before.outline.functions:
        return False
    return differs_in_trivia(old.before, new.after, it.before.lines, it.after.lines)
