"""Reports a module, or a name other than a function, that a step took away while code still refers to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from driftctl.drift.heuristics.broken_references import evidence_of, is_still_broken, watched_paths
from driftctl.drift.heuristics.removed_function import Use, describe_uses
from driftctl.drift.history import History
from driftctl.model.changes import FileChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.imports import BrokenReference

_OWN_REFERENCES = "/"
"""Stands for a name, in the one finding about everything that a moved file no longer reaches."""


def detect(change: StepChange, history: History, broken: Sequence[BrokenReference]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[BrokenReference]] = defaultdict(list)
    by_old_path = {it.old_path: it for it in change.files if it.before}
    for it in sorted((it for it in broken if it.certain), key=lambda it: (it.path, it.reference.line)):
        name = "" if it.is_module_missing else it.reference.name
        groups[it.cause, _OWN_REFERENCES if _is_left_behind(it, by_old_path[it.cause]) else name].append(it)
    for (cause, name), group in groups.items():
        file, first, previous = by_old_path[cause], group[0], change.number - 1
        diff = history.references.diff(previous, change.number, cause, file.path)
        yield Finding(
            Kind.IMPORT_BROKEN,
            Severity.ERROR,
            change.number,
            _message(file, name, group),
            diff if file.after else history.references.restore_file(previous, cause),
            path=first.path,
            line=first.reference.line,
            related_steps=(previous,),
            mark=f"{cause}\0{name}",
            watched=watched_paths(group),
            evidence=evidence_of(group),
        )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the name or the module is back, or nothing refers to it there any longer."""
    return finding.step != change.number and not is_still_broken(finding, history)


def _is_left_behind(broken: BrokenReference, cause: FileChange) -> bool:
    """Whether it is the referring file that moved."""
    return cause.path != cause.old_path and broken.path == cause.path and broken.origin != cause.old_path


def _message(file: FileChange, name: str, group: Sequence[BrokenReference]) -> str:
    first, uses = group[0], [Use.of(it) for it in group]
    if name == _OWN_REFERENCES:
        target = first.origin if first.is_module_missing else f"{first.reference.name} from {first.origin}"
        return f"{file.old_path} was moved to {file.path}, where line {first.reference.line} no longer finds {target}"
    if name:
        subject = "The default export" if name == "default" else name
        return f"{subject} was removed from {file.old_path}, but {describe_uses(uses)}"
    if file.after:
        return f"{file.old_path} was renamed to {file.path}, but {describe_uses(uses, 'the old path')}"
    return f"{file.old_path} was deleted, but {describe_uses(uses)}"
