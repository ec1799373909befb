"""A lookout for a process that stays: it hears what changes, and compares every stamp only when in doubt."""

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
from driftctl.worktree.git.ls_files import ENVIRONMENT_MARK, Lister, Listing, on_disk
from driftctl.worktree.git_state_stamps import GitStateStamps
from driftctl.worktree.inotify import FileEvents, FolderWatch, Unwatchable
from driftctl.worktree.stat_cache import ABSENT, StatCache

_DECIDING = frozenset({".git", ".gitignore", IGNORE_FILE, ENVIRONMENT_MARK})
_MOST_PLACES = 200
"""git is asked about no more than this many new paths by name."""
_PATROL = 500
"""Files whose stamps are compared at a time, because no watch hears a write to a mapped file, or by a new link."""


class InotifyDetector(ChangeDetector):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._watch: FolderWatch | None = None
        self._marks: GitStateStamps | None = None
        self._last: ChangeCandidates | None = None
        self._newly_watched: set[str] = set()
        self._unpatrolled: Iterator[bytes] = iter(())
        self.why_scanning: str | None = None
        """Why there is no watch."""

    @property
    def watch(self) -> FolderWatch | None:
        return self._watch

    def find_candidates(self, index: Index, settings: Settings, *, thorough: bool = False) -> ChangeCandidates:
        last, self._last = self._last, None  # If this look fails halfway, the next must not build on it.
        if not self._watch and (thorough or not self.why_scanning):
            self._start_watch()
        followed, known = self._census, self._valid_census(index, settings)
        news = self._watch.take_news() if self._watch else None
        is_trusted = news and not thorough and not news.is_incomplete and self._marks and not self._marks.have_moved()
        if not (is_trusted and news and known and known is followed and last and self._follow(known, news)):
            last = self._scan(index, settings, known.listing if known else None)
        self._last = last
        return ChangeCandidates(last.listing, last.positions, known.unsettled if known else None)

    def changed_stamps(self, index: Index, settings: Settings) -> dict[str, int]:
        """The stamp of each file that is not as it was last scanned."""
        self.recheck_batch()
        sighting, root = self.find_candidates(index, settings), self._location.root
        known = self._census.files if self._census else {}
        paths = sighting.listing.paths if sighting.suspects is None else sighting.suspects
        stamps = {
            path: file_stamp(status) if (status := stat_or_none(on_disk(root, path), follow_symlinks=False)) else ABSENT
            for path in paths
            if path in sighting.listing.paths or encode(path) in known
        }
        return {path: stamp for path, stamp in stamps.items() if stamp != known.get(encode(path), ABSENT)}

    def recheck_batch(self) -> None:
        """For idle moments. A small project is gone through whole at every look."""
        if (known := self._census) and self._watch:
            if len(known.files) <= _PATROL or not (names := list(islice(self._unpatrolled, _PATROL))):
                self._unpatrolled = iter(list(known.files))
                names = list(islice(self._unpatrolled, _PATROL))
            known.unsettled |= known.changed_among(self._location.root, names)

    def close(self) -> None:
        self._stop_watch("it is closed")
        if self._census and self._location.has_store:
            self._census.save(self._location.store)

    def _keep(self, known: StatCache, *, is_new: bool) -> None:
        """The census stays in memory. An older one on disk is as true, and only costs a cold process a little more."""
        if is_new:
            known.save(self._location.store)

    def _scan(self, index: Index, settings: Settings, before: Listing | None) -> ChangeCandidates:
        """The marks are read before git is asked, and are good if git then names the same repositories."""
        root, shadow = self._location.root, self._location.store / layout.SHADOW
        git_folders = set(self._watch.git_folders) if self._watch else set()
        self._marks = GitStateStamps(root, shadow, before, git_folders) if before and self._watch else None
        sighting = super().find_candidates(index, settings)
        self._newly_watched = self._cover([""], lister_for(self._location), sighting.listing)
        is_same = before and before.asked == sighting.listing.asked
        if not (is_same and self._watch and git_folders == self._watch.git_folders):
            self._marks = None
        return sighting

    def _follow(self, known: StatCache, news: FileEvents) -> bool:
        """Makes suspects of what the watch has heard, or says that this is not enough."""
        if len(known.files) <= _PATROL:
            self.recheck_batch()
        known.unsettled |= known.changed_among(self._location.root, map(encode, known.linked))
        listing, folders = known.listing, _outermost(news.folders | self._newly_watched)
        heard = {it for it in news.written if it in listing.paths or encode(it) in known.files} | news.named
        if "" in folders or any(basename(it) in _DECIDING for it in (*news.written, *heard, *news.folders)):
            return False
        statuses = {it: stat_or_none(on_disk(self._location.root, it), follow_symlinks=False) for it in news.named}
        if any(status and status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode) for status in statuses.values()):
            return False
        strangers = {it for it, status in statuses.items() if status and not (it in listing.paths and _is_file(status))}
        places = folders | strangers
        gone = {it for it, status in statuses.items() if not status} - listing.sparse
        if len(places) > _MOST_PLACES or not gone.isdisjoint(listing.inner):
            return False
        if (found := self._list(listing, places, folders) if places else set[str]()) is None:
            return False
        stale = places | gone | known.below(folders) | _below(listing.paths, folders)
        if places or gone:
            listing.paths -= stale
            listing.paths |= found
            listing.digest = b""
        known.unsettled |= heard | stale | found
        return True

    def _list(self, listing: Listing, places: set[str], folders: set[str]) -> set[str] | None:
        assert self._watch
        lister, git_folders = lister_for(self._location), set(self._watch.git_folders)
        self._newly_watched = set()
        if folders:
            self._cover(folders, lister, listing)
        if not self._watch or git_folders != self._watch.git_folders:
            return None
        return lister.part(listing, places)

    def _cover(self, places: Collection[str], lister: Lister, listing: Listing) -> set[str]:
        if not self._watch:
            return set()
        stamped = map(decode, self._census.files) if self._census else ()
        held = [*listing.paths, *stamped] if "" in places else _below([*listing.paths, *stamped], places)
        parents = {folder_of(path) for path in held}
        needed = parents.union(listing.asked, *map(folders_above, (*parents, *listing.asked)))
        try:
            return self._watch.cover(places, lambda folders: lister.ignored_dirs(listing, set(folders) - needed))
        except Unwatchable as reason:
            self._stop_watch(str(reason))
            return set()

    def _start_watch(self) -> None:
        try:
            self._watch, self.why_scanning = FolderWatch(self._location.root), None
        except Unwatchable as reason:
            self.why_scanning = str(reason)

    def _stop_watch(self, reason: str) -> None:
        if self._watch:
            self._watch.close()
        self._watch, self.why_scanning = None, reason


def _outermost(folders: set[str]) -> set[str]:
    return {it for it in folders if not it or not is_within(folder_of(it), folders)}


def _below(paths: Collection[str], folders: Collection[str]) -> set[str]:
    starts = tuple(f"{folder}/" for folder in folders)
    return {path for path in paths if path.startswith(starts)} if starts else set()


def _is_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
