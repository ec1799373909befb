"""Finding out which files may differ from the last step, so that only those are looked at."""

from collections.abc import Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from driftctl.config.settings import Settings
from driftctl.storage import layout
from driftctl.storage.index import steps
from driftctl.storage.index.index import Index
from driftctl.storage.index.steps import StepTable
from driftctl.storage.location import Location
from driftctl.system.paths import encode
from driftctl.worktree import stat_cache
from driftctl.worktree.git import reflog
from driftctl.worktree.git.ls_files import Lister, Listing, on_disk
from driftctl.worktree.scanner import Scan
from driftctl.worktree.stat_cache import ABSENT, StatCache


@dataclass(frozen=True)
class ChangeCandidates:
    listing: Listing
    positions: Mapping[str, reflog.Position]
    suspects: Set[str] | None
    """None: any file."""


def lister_for(location: Location) -> Lister:
    return Lister(location.root, location.store / layout.SHADOW, [location.store, layout.stores_home()])


class ChangeDetector:
    """It compares every file's stamp with the census. The store's lock must be held."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._census: StatCache | None = None

    def find_candidates(self, index: Index, settings: Settings, *, thorough: bool = False) -> ChangeCandidates:
        """What is found stays suspect until it is settled, so a snapshot that fails forgets nothing."""
        known = self._valid_census(index, settings)
        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(self._ask_git, known.listing if known else None)
            changed = known.changed(self._location.root) if known else set()
        listing, positions = asking.result()
        if not known:
            return ChangeCandidates(listing, positions, None)
        if listing is not known.listing:
            changed |= (listing.paths ^ known.listing.paths) | (listing.sparse ^ known.listing.sparse)
            known.listing = listing
        known.unsettled |= changed
        return ChangeCandidates(listing, positions, known.unsettled)

    def update_cache(
        self, candidates: ChangeCandidates, scan: Scan, unrecorded: Set[str], step_table: StepTable, settings: Settings
    ) -> None:
        """The last step now holds what the scan found, but for the unrecorded paths."""
        known = self._census = self._census or StatCache(_key(self._location, settings), candidates.listing)
        known.step = step_table.last()
        known.commit = step_table.commit(known.step) or ""
        for path in (candidates.suspects or set()) - scan.seen.keys():
            known.files.pop(encode(path), None)
        for path, stamp in scan.seen.items():
            if stamp == ABSENT and path not in candidates.listing.paths and path not in scan.state.skipped:
                known.files.pop(encode(path), None)
            else:
                known.files[encode(path)] = stamp
        for folder, stamp in scan.folders.items():
            known.folders[encode(folder)] = stamp
            if stamp == ABSENT:
                del known.folders[encode(folder)]
        known.linked = {path for path in known.linked if path not in scan.seen} | scan.linked
        known.unsettled = {*scan.unsettled, *unrecorded}
        if candidates.suspects is None or candidates.suspects:
            self._keep(known, is_new=candidates.suspects is None)

    def forget(self) -> None:
        self._census = None

    def _keep(self, known: StatCache, *, is_new: bool) -> None:
        known.save(self._location.store)

    def _valid_census(self, index: Index, settings: Settings) -> StatCache | None:
        """With whatever other processes have recorded since it was taken."""

        def if_valid(it: StatCache | None) -> StatCache | None:
            is_valid = it and (it.key, it.commit) == (_key(self._location, settings), index.steps.commit(it.step))
            return it if is_valid else None

        known = self._census = if_valid(self._census) or if_valid(stat_cache.load(self._location.store))
        if known and known.step < index.steps.last():
            touched = steps.paths_touched_after(index.db, known.step)
            folders = {path for path in touched if path.endswith("/")}
            known.unsettled |= (touched - folders) | known.below([folder[:-1] for folder in folders])
        return self._census

    def _ask_git(self, known: Listing | None) -> tuple[Listing, dict[str, reflog.Position]]:
        root = self._location.root
        listing = lister_for(self._location).whole(known)
        return listing, {folder: reflog.position(on_disk(root, folder)) for folder in listing.repositories}


def _key(location: Location, settings: Settings) -> str:
    return ascii((str(location.root), settings.limits_file_size, settings.secrets_patterns))
