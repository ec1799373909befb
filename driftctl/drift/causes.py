"""Merges the findings that have one cause, such as `rm -rf` or `git checkout .`, into one with one command."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache

from driftctl.model.findings import Finding, FindingState, Kind
from driftctl.model.step_references import Command, StepReferences
from driftctl.project.project import Project
from driftctl.storage.index.steps import has_other_files
from driftctl.system.paths import folders_above
from driftctl.text.phrases import counted, listed

MERGED_KINDS = frozenset((Kind.FILE_REVERTED, Kind.WORK_DELETED, Kind.TEST_WEAKENED, Kind.CODE_REPEATED))
"""Only findings of these kinds are merged, and only within a step."""
_MAX_NAMED, _MAX_COPIES = 3, 2
_MAX_PATHS = 40
"""A command for more paths than this names the folder that holds them all."""


def merge_by_cause(
    project: Project, findings: Sequence[Finding], is_merged: Callable[[Finding], object]
) -> list[Finding]:
    """Replace each group of open findings with its most severe one, which then describes the whole group."""
    candidates = [it for it in findings if it.state is FindingState.OPEN and is_merged(it)]
    discarded = {(it.step, it.path) for it in candidates if it.is_discard_warning}
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    for finding in candidates:
        if finding.discards_file or (finding.kind is Kind.TEST_WEAKENED and (finding.step, finding.path) in discarded):
            groups[finding.step].append(finding)
        elif finding.kind in MERGED_KINDS:
            groups[finding.step, finding.kind, finding.path].append(finding)
    replacements: dict[str, Finding | None] = {}
    for group in (it for it in groups.values() if len(it) > 1):
        group.sort(key=lambda it: (not it.discards_file, -it.severity.rank))
        first = group[0]
        merged = _merge_discards(project, group) if first.discards_file else _merge_in_file(group)
        replacements |= dict.fromkeys(it.id for it in group)
        replacements[first.id] = merged._replace(merged=tuple(it.id for it in group))
    return [kept for it in findings if (kept := replacements.get(it.id, it) if replacements else it)]


def _merge_in_file(group: Sequence[Finding]) -> Finding:
    first = group[0]
    if first.kind is Kind.CODE_REPEATED:
        more = [f"and {len(group) - _MAX_COPIES:,} more in this file"] if group[_MAX_COPIES:] else []
        return first._replace(message="; ".join([*(it.message for it in group[:_MAX_COPIES]), *more]))
    others = _listed(list(dict.fromkeys(it.function or "other lines" for it in group[1:])))
    verb = "weakened or removed" if first.kind is Kind.TEST_WEAKENED else "removed"
    message = f"{first.message}; the step also {verb} {others}"
    return first._replace(message=message, command=StepReferences().restore_files(first.step - 1, first.path or ""))


def _merge_discards(project: Project, group: Sequence[Finding]) -> Finding:
    files = [it for it in group if it.discards_file]
    if len(files) == 1:
        return files[0]
    paths = {it.path or "" for it in files}
    deleted = {it.path or "" for it in files if it.kind is Kind.WORK_DELETED}
    gone, reverted = _outermost(project, deleted), sorted(paths - deleted)
    parts = []
    if deleted:
        size = f" ({counted(len(deleted), 'file')})" if len(gone) < len(deleted) or len(gone) > _MAX_NAMED else ""
        uncommitted = sum(bool(it.evidence.get("uncommitted")) for it in files if it.path in deleted)
        loss = f", and no commit has {'them' if uncommitted == len(deleted) else f'{uncommitted:,} of them'}"
        parts.append(
            f"{_listed(gone)} {'was' if len(gone) == 1 else 'were'} deleted{size}{loss if uncommitted else ''}"
        )
    if reverts := [it for it in files if it.path not in deleted]:
        effect = f"undoes {StepReferences().steps(sorted({step for it in reverts for step in it.undone_steps}))}"
        if any(it.evidence.get("uncommitted") for it in reverts):
            effect = "discards edits that are in no commit"
        state = "is back to an earlier version" if len(reverted) == 1 else "are back to earlier versions"
        parts.append(f"{_listed(reverted)} {state}, which {effect}")
    related = tuple(sorted({step for it in files for step in it.related_steps}))
    command = _restore(files[0].step - 1, [*gone, *reverted])
    return files[0]._replace(message="; ".join(parts), command=command, related_steps=related)


def _outermost(project: Project, deleted: Collection[str]) -> list[str]:
    """Name the deleted files by the outermost folders that are now empty. A folder ends in a slash."""
    is_gone = cache(lambda folder: not has_other_files(project.index.db, folder, ()))
    by_name = defaultdict(list)
    for path in deleted:
        by_name[min(filter(is_gone, filter(None, folders_above(path))), key=len, default=path)].append(path)
    return sorted(paths[0] if len(paths) == 1 else f"{posixpath.commonpath(paths)}/" for paths in by_name.values())


def _restore(step: int, paths: Sequence[str]) -> Command:
    named = paths if len(paths) <= _MAX_PATHS else [posixpath.commonpath(paths)]
    return StepReferences().restore_files(step, *(it.removesuffix("/") for it in named))


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMED:
        return listed(names, _MAX_NAMED)
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
