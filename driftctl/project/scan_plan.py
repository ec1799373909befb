"""Choosing which changed files a snapshot reads now, and which it leaves to `project/deferred.py`."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import filterfalse

from driftctl.model.steps import State
from driftctl.project.change_detector import ChangeCandidates
from driftctl.project.deferred import store_now
from driftctl.project.project import Project
from driftctl.project.scan import survey
from driftctl.storage.index import steps
from driftctl.storage.index.deferred import MISSED, DeferredFile
from driftctl.worktree.scanner import Scan, check_first_snapshot, index_stamp

_MAX_FILES, _MAX_BYTES = 2500, 24 << 20
"""The most that a hook reads at once. Either amount takes most of a second."""
_SHARE_READ_NOW = 0.25
"""The share of those limits that is read of a larger change, since listing the rest takes time too."""


@dataclass(frozen=True)
class ScanPlan:
    paths: Set[str] | None
    """The paths to scan now. None means every file."""
    deferred: list[DeferredFile] = field(default_factory=list)
    missed: Set[str] = frozenset()
    """Paths to scan now that an earlier step deferred, and that changed before they were read."""
    stamps: Scan = field(default_factory=lambda: Scan(State({}, {}, {}, 0)))
    """For the stat cache, in which a deferred file counts as seen."""

    def with_stamps(self, scan: Scan) -> Scan:
        """Return the scan with the stamps of the files that it left out."""
        other = self.stamps
        return replace(
            scan, seen=other.seen | scan.seen, folders=other.folders | scan.folders, linked=other.linked | scan.linked
        )


def plan_scan(project: Project, candidates: ChangeCandidates, named_paths: Iterable[str]) -> ScanPlan:
    """Files among `named_paths`, which a call is about to change or has changed, come first. The lock must be held."""
    index, listing, table = project.index, candidates.listing, project.index.deferred
    table.drop_unpublished(index.steps.last())
    has_deferred, named = not table.is_empty(), cache(lambda: set(named_paths))
    if not (has_deferred or project.is_time_limited):
        return ScanPlan(candidates.paths)
    if has_deferred:
        store_now(project, listing, named())
    paths = {it.path for it in table.of_step(MISSED)} if has_deferred else set()
    if candidates.paths is None:
        stored, known_stamps = index.steps.files()
        paths.update(listing.paths, stored, index.steps.skipped(index.steps.last()))
    else:
        paths.update(candidates.paths)
        stored, known_stamps = steps.files_among(index.db, paths)
    statuses, stamps = survey(project, (paths & listing.paths) | stored.keys())
    earlier = table.among(paths) if has_deferred else {}
    waiting = {path for path, it in earlier.items() if it.step != MISSED and it.stamp == stamps.seen.get(path)}
    limit = project.settings.limits_file_size
    sizes = {
        path: status.st_size if status and status.st_size <= limit else 0
        for path in stamps.seen
        if path not in waiting
        and (
            not (status := statuses.get(path))
            or path not in known_stamps
            or path not in listing.paths
            or known_stamps[path] != index_stamp(status)
        )
    }
    later: dict[str, int] = {}
    if project.is_time_limited and (len(sizes) > _MAX_FILES or sum(sizes.values()) > _MAX_BYTES):
        if not index.steps.last():
            check_first_snapshot(sum(sizes.values()), project.settings)
        # An edit comes before new files, and git has no copy of an untracked one.
        priorities = named(), stored.keys() & statuses.keys(), {it for it in sizes if "/" not in it}, listing.untracked
        later = _beyond_budget(sizes, priorities)
    if not (later or has_deferred):
        return ScanPlan(candidates.paths)
    now = paths.difference(waiting, later)
    deferred = [DeferredFile(path, 0, stamps.seen[path], size, path in earlier) for path, size in later.items()]
    return ScanPlan(now, deferred, now & earlier.keys(), stamps)


def _beyond_budget(sizes: dict[str, int], priorities: Sequence[Set[str]]) -> dict[str, int]:
    later, total = sizes.copy(), 0
    for count, path in enumerate(_by_priority(list(sizes), sizes, priorities)):
        if count >= _SHARE_READ_NOW * _MAX_FILES or total >= _SHARE_READ_NOW * _MAX_BYTES:
            break
        total += later.pop(path)
    return later


def _by_priority(paths: list[str], sizes: dict[str, int], priorities: Sequence[Set[str]]) -> Iterator[str]:
    """Yield the paths in the first set before the others, then go by the next set, and at last from small to large."""
    if not priorities:
        yield from sorted(paths, key=sizes.__getitem__)
        return
    for select in (filter, filterfalse):
        yield from _by_priority(list(select(priorities[0].__contains__, paths)), sizes, priorities[1:])
