"""Reports a function whose body returns to an earlier version while its file does not."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from driftctl.drift.heuristics.moves import is_redo
from driftctl.drift.heuristics.trivia import differs_only_in_trivia
from driftctl.drift.history import History
from driftctl.model.changes import BodyVersion, ChangeOrigin, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_dependency
from driftctl.model.source import Function


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    step = change.number
    authored = {file.path for file in change.authored}
    reverted = [
        (edit.identity, edit.before, edit.after, steps, [it.digest for it in bodies])
        for edit in change.functions
        if edit.before and edit.after and edit.after.path in authored and _changes_body(edit.before, edit.after)
        if (steps := _steps_since(edit.after, bodies := history.earlier_bodies(edit)))
    ]
    # Reverting a nested function often reverts the one around it too. Only the inner one is reported.
    containers = {(new.path, new.container) for _, _, new, _, _ in reverted}
    for identity, old, new, (earlier, *undone), digests in reverted:
        if (new.path, new.qualified) in containers:
            continue
        is_minor = _undoes_trivia(old, new, change)
        command = history.references.diff(step - 1, step, old.path, new.path)
        if not is_minor and (old.path, old.qualified) == (new.path, new.qualified):
            command = history.references.restore_function(step - 1, old, change.by_path[new.path].before)
        yield Finding(
            Kind.FUNCTION_REVERTED,
            Severity.NOTE if is_minor else Severity.WARNING,
            step,
            f"{new.qualified} in {new.path} is back to its version of {history.references.step(earlier)}, "
            f"which undoes {history.references.steps(undone)}",
            command,
            path=new.path,
            function=new.name,
            line=new.start_line,
            related_steps=(earlier, *undone),
            mark=f"{new.qualified} {new.digest}",
            watched=(function_dependency(identity),),
            evidence={"undone": old.digest, "identity": identity, "is_redo": is_redo(digests, old.digest, new.digest)},
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the undone version is back through a restore, a stash or git."""
    return any(
        it.after and (it.identity, it.after.digest) == (finding.evidence["identity"], finding.evidence["undone"])
        for it in change.functions
        if (file := change.by_path.get(it.function.path)) and file.origin is not ChangeOrigin.AUTHOR
    )


def _changes_body(old: Function, new: Function) -> bool:
    """Whether the body changed. Fixing a syntax error does not count as a revert."""
    return old.digest != new.digest and not old.broken and not new.broken


def _steps_since(function: Function, bodies: Sequence[BodyVersion]) -> list[int]:
    """Return the step that last wrote this body, and each that changed it since."""
    versions = [next(same) for _, same in groupby((it for it in bodies if it.digest), lambda it: it.digest)]
    matches = [position for position, version in enumerate(versions[:-1]) if version.digest == function.digest]
    return [version.step for version in versions[matches[-1] :]] if matches else []


def _undoes_trivia(old: Function, new: Function, change: StepChange) -> bool:
    old_file, after = change.by_path.get(old.path), change.by_path[new.path].after
    if not old_file or not old_file.before or not after or old not in old_file.before.outline.functions:
        return False
    return differs_only_in_trivia(old_file.before, after, old.lines, new.lines)
