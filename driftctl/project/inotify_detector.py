"""Change detection for a long-running process. It uses inotify, and compares every stamp only when in doubt."""

import os
import stat
from collections.abc import Collection, Iterator
from itertools import islice

from driftctl.config.files import IGNORE_FILE
from driftctl.config.settings import Settings
from driftctl.project.change_detector import ChangeCandidates, ChangeDetector, lister_for
from driftctl.storage import layout
from driftctl.storage.index.index import Index
from driftctl.storage.location import Location
from driftctl.system.file_stamps import file_stamp, stat_or_none
from driftctl.system.paths import basename, decode, encode, folder_of, folders_above, is_within
from driftctl.worktree.git.git_crypt import ATTRIBUTES_FILE
from driftctl.worktree.git.layout import on_disk
from driftctl.worktree.git.ls_files import VENV_MARKER, Lister, Listing
from driftctl.worktree.git_state_stamps import GitStateStamps
from driftctl.worktree.inotify import FileEvents, FolderWatch, Unwatchable
from driftctl.worktree.stat_cache import ABSENT, StatCache

_LISTING_INPUTS = frozenset({".git", ".gitignore", ATTRIBUTES_FILE, IGNORE_FILE, VENV_MARKER})
_MAX_NEW_PATHS = 200
"""With more new paths than this, git lists the whole project instead."""
_RECHECK_BATCH = 500
"""Files to recheck at a time. inotify misses writes to a memory-mapped file, or through a new hard link."""


class InotifyDetector(ChangeDetector):
    _saves_every_update = False  # An older cache on disk is still correct, and only slows a new process a little.

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self.watch: FolderWatch | None = None
        self._git_stamps: GitStateStamps | None = None
        self._last: ChangeCandidates | None = None
        self._newly_watched: set[str] = set()
        self._recheck_queue: Iterator[bytes] = iter(())
        self.why_scanning: str | None = None
        """Why there is no watch."""

    def find_candidates(self, index: Index, settings: Settings, *, thorough: bool = False) -> ChangeCandidates:
        last, self._last = self._last, None  # If this call fails halfway, the next must not build on it.
        if not self.watch and (thorough or not self.why_scanning):
            try:
                self.watch, self.why_scanning = FolderWatch(self._location.root), None
            except Unwatchable as reason:
                self.why_scanning = str(reason)
        previous_cache, cache = self._cache, self._load_cache(index, settings)
        events = self.watch.take_events() if self.watch else None
        is_stale = thorough or cache is not previous_cache or not self._git_stamps or self._git_stamps.have_changed()
        if is_stale or not (events and cache and last and self._apply_events(cache, events)):
            last = self._scan(index, settings, cache.listing if cache else None)
        self._last = last
        return ChangeCandidates(last.listing, last.positions, self._cache.dirty if self._cache else None)

    def changed_stamps(self, index: Index, settings: Settings) -> dict[str, int]:
        """Return the stamp of each file that has changed since it was last scanned."""
        self.recheck_batch()
        candidates, root = self.find_candidates(index, settings), self._location.root
        cached = self._cache.files if self._cache else {}
        paths = candidates.listing.paths if candidates.paths is None else candidates.paths
        stamps = {
            path: file_stamp(status) if (status := stat_or_none(on_disk(root, path), follow_symlinks=False)) else ABSENT
            for path in paths
            if path in candidates.listing.paths or encode(path) in cached
        }
        return {path: stamp for path, stamp in stamps.items() if stamp != cached.get(encode(path), ABSENT)}

    def recheck_batch(self) -> None:
        """Compare the stamps of the next batch of files. A small project fits in one batch."""
        if (cache := self._cache) and self.watch:
            if len(cache.files) <= _RECHECK_BATCH or not (names := list(islice(self._recheck_queue, _RECHECK_BATCH))):
                self._recheck_queue = iter(list(cache.files))
                names = list(islice(self._recheck_queue, _RECHECK_BATCH))
            cache.dirty |= cache.changed_among(self._location.root, names)

    def close(self) -> None:
        self._stop_watch("it is closed")
        if self._cache and self._location.has_store:
            self._cache.save(self._location.store)

    def _scan(self, index: Index, settings: Settings, before: Listing | None) -> ChangeCandidates:
        """Compare every stamp. Git's state is stamped first, and kept only if git then lists the same repositories."""
        root, shadow = self._location.root, self._location.store / layout.SHADOW
        git_folders = set(self.watch.git_folders) if self.watch else set()
        self._git_stamps = GitStateStamps(root, shadow, before, git_folders) if before and self.watch else None
        candidates = super().find_candidates(index, settings)
        listing = candidates.listing
        self._newly_watched = self._add_watches([""], lister_for(self._location), listing)
        is_same = before and (before.git_roots, before.worktrees) == (listing.git_roots, listing.worktrees)
        if not (is_same and self.watch and git_folders == self.watch.git_folders):
            self._git_stamps = None
        return candidates

    def _apply_events(self, cache: StatCache, events: FileEvents) -> bool:
        """Mark the paths in the events as dirty. Return False if a full scan is needed."""
        if events.is_incomplete:
            return False
        if len(cache.files) <= _RECHECK_BATCH:
            self.recheck_batch()
        cache.dirty |= cache.changed_among(self._location.root, map(encode, cache.linked))
        listing, changed_folders = cache.listing, events.folders | self._newly_watched
        folders = {it for it in changed_folders if not it or not is_within(folder_of(it), changed_folders)}
        touched = {it for it in events.written if it in listing.paths or encode(it) in cache.files} | events.named
        if "" in folders or any(basename(it) in _LISTING_INPUTS for it in (*events.written, *touched, *events.folders)):
            return False
        statuses = {it: stat_or_none(on_disk(self._location.root, it), follow_symlinks=False) for it in events.named}
        if any(status and status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode) for status in statuses.values()):
            return False
        unlisted = {it for it, status in statuses.items() if status and not (it in listing.paths and _is_file(status))}
        paths = folders | unlisted
        gone = {it for it, status in statuses.items() if not status} - listing.sparse
        if len(paths) > _MAX_NEW_PATHS or not gone.isdisjoint(listing.nested):
            return False
        if (listed := self._list_paths(listing, paths, folders) if paths else Listing()) is None:
            return False
        stale = paths | gone | cache.files_below(folders) | _below(listing.paths, folders)
        if paths or gone:
            listing.paths -= stale
            listing.paths |= listed.paths
            listing.untracked -= stale
            listing.untracked |= listed.untracked
            listing.digest = b""
        cache.dirty |= touched | stale | listed.paths
        return True

    def _list_paths(self, listing: Listing, paths: set[str], folders: set[str]) -> Listing | None:
        assert self.watch
        lister, git_folders = lister_for(self._location), set(self.watch.git_folders)
        self._newly_watched = set()
        if folders:
            self._add_watches(folders, lister, listing)
        if not self.watch or git_folders != self.watch.git_folders:
            return None
        return lister.list_below(listing, paths)

    def _add_watches(self, paths: Collection[str], lister: Lister, listing: Listing) -> set[str]:
        if not self.watch:
            return set()
        stamped = map(decode, self._cache.files) if self._cache else ()
        tracked = [*listing.paths, *stamped] if "" in paths else _below([*listing.paths, *stamped], paths)
        parents = {folder_of(path) for path in tracked}
        needed = parents.union(listing.git_roots, *map(folders_above, (*parents, *listing.git_roots)))
        try:
            return self.watch.watch_trees(paths, lambda folders: lister.ignored_dirs(listing, set(folders) - needed))
        except Unwatchable as reason:
            self._stop_watch(str(reason))
            return set()

    def _stop_watch(self, reason: str) -> None:
        if self.watch:
            self.watch.close()
        self.watch, self.why_scanning = None, reason


def _below(paths: Collection[str], folders: Collection[str]) -> set[str]:
    prefixes = tuple(f"{folder}/" for folder in folders)
    return {path for path in paths if path.startswith(prefixes)} if prefixes else set()


def _is_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
