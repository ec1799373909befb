"""Finding the files that may differ from the last step, so that a snapshot reads only those."""

from collections.abc import Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from driftctl.config.exclusions import is_secret_unless_tracked
from driftctl.config.settings import Settings
from driftctl.storage import layout
from driftctl.storage.index import steps
from driftctl.storage.index.index import Index
from driftctl.storage.location import Location
from driftctl.system.paths import encode
from driftctl.worktree import stat_cache
from driftctl.worktree.git import reflog
from driftctl.worktree.git.git_crypt import ATTRIBUTES_FILE
from driftctl.worktree.git.layout import on_disk
from driftctl.worktree.git.ls_files import Lister, Listing
from driftctl.worktree.scanner import Scan
from driftctl.worktree.stat_cache import ABSENT, StatCache


@dataclass(frozen=True)
class ChangeCandidates:
    listing: Listing
    positions: Mapping[str, reflog.Position]
    paths: Set[str] | None
    """None means that any file may have changed."""


def lister_for(location: Location) -> Lister:
    return Lister(location.root, location.store / layout.SHADOW, [location.store, layout.stores_home()])


def _has_other_rules(before: Listing, now: Listing, changed: Set[str]) -> bool:
    """Return whether files that are still listed, and did not change, may have become skipped or the reverse."""
    if (before.git_roots, before.worktrees, before.refused) != (now.git_roots, now.worktrees, now.refused):
        return True
    return any(path.endswith(ATTRIBUTES_FILE) for path in changed)


class ChangeDetector:
    """Compares every file's stamp with the stat cache. The store's lock must be held."""

    _saves_every_update = True

    def __init__(self, location: Location) -> None:
        self._location = location
        self._cache: StatCache | None = None

    def find_candidates(self, index: Index, settings: Settings, *, thorough: bool = False) -> ChangeCandidates:
        """Return the paths to scan. They stay dirty until `update_cache`, so a failed snapshot retries them."""
        cache = self._load_cache(index, settings)
        with ThreadPoolExecutor(1) as pool:
            git_query = pool.submit(self._query_git, cache.listing if cache else None)
            changed = cache.changed(self._location.root) if cache else set()
        listing, positions = git_query.result()
        if cache and listing is not cache.listing:
            changed |= (listing.paths ^ cache.listing.paths) | (listing.sparse ^ cache.listing.sparse)
            changed.update(filter(is_secret_unless_tracked, (listing.untracked ^ cache.listing.untracked) - changed))
        if not cache or _has_other_rules(cache.listing, listing, changed):
            self._cache = None
            return ChangeCandidates(listing, positions, None)
        cache.listing = listing
        cache.dirty |= changed
        return ChangeCandidates(listing, positions, cache.dirty)

    def update_cache(
        self, candidates: ChangeCandidates, scan: Scan, unrecorded: Set[str], index: Index, settings: Settings
    ) -> None:
        """Record that the last step matches the scan, except for the `unrecorded` paths."""
        cache = self._cache = self._cache or StatCache(self._cache_key(settings), candidates.listing)
        cache.step = index.steps.last()
        # Only this index knows which files are deferred, and storing them gives the step another commit.
        cache.commit = (index.steps.commit(cache.step) or "") if index.deferred.is_empty() else index.identity
        for path in (candidates.paths or set()) - scan.seen.keys():
            cache.files.pop(encode(path), None)
        for path, stamp in scan.seen.items():
            if stamp == ABSENT and path not in candidates.listing.paths and path not in scan.state.skipped:
                cache.files.pop(encode(path), None)
            else:
                cache.files[encode(path)] = stamp
        for folder, stamp in scan.folders.items():
            if stamp == ABSENT:
                cache.folders.pop(encode(folder), None)
            else:
                cache.folders[encode(folder)] = stamp
        cache.linked = {path for path in cache.linked if path not in scan.seen} | scan.linked
        cache.dirty = {*scan.dirty, *unrecorded}
        if candidates.paths is None or (candidates.paths and self._saves_every_update):
            cache.save(self._location.store)

    def clear_cache(self) -> None:
        self._cache = None

    def _load_cache(self, index: Index, settings: Settings) -> StatCache | None:
        """Return the stat cache if it is valid. Mark as dirty what other processes have recorded since."""
        key = self._cache_key(settings)

        def if_valid(cache: StatCache | None) -> StatCache | None:
            is_valid = cache and cache.key == key and cache.commit in (index.steps.commit(cache.step), index.identity)
            return cache if is_valid else None

        cache = self._cache = if_valid(self._cache) or if_valid(stat_cache.load(self._location.store))
        if cache and cache.step < index.steps.last():
            touched = steps.paths_touched_after(index.db, cache.step)
            folders = {path for path in touched if path.endswith("/")}
            cache.dirty |= (touched - folders) | cache.files_below([folder[:-1] for folder in folders])
        return self._cache

    def _query_git(self, previous: Listing | None) -> tuple[Listing, dict[str, reflog.Position]]:
        root = self._location.root
        listing = lister_for(self._location).list_all(previous)
        return listing, {folder: reflog.read_position(on_disk(root, folder)) for folder in listing.repositories}

    def _cache_key(self, settings: Settings) -> str:
        return ascii((str(self._location.root), settings.limits_file_size, settings.secrets_patterns))
