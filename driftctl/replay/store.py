"""The store that a replay is written to, and copying the project's blobs into it."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from driftctl.config.settings import Settings
from driftctl.model.steps import Entry, Skip
from driftctl.storage import layout
from driftctl.storage.database import discard
from driftctl.storage.index.index import discard_index
from driftctl.storage.journal.journal import Journal, open_existing_journal
from driftctl.storage.layout import JOURNAL, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository
from driftctl.system.errors import DatabaseFailure, DriftError
from driftctl.system.paths import command_line
from driftctl.text.private_keys import is_private_key
from driftctl.worktree.git.commits import Objects
from driftctl.worktree.git.layout import on_disk

_LOST_FILES = "lost_files"


def choose_store(location: Location, root: Path) -> Path:
    """Return the replay's store. Refuse one that holds anything that cannot be made again."""
    store_dir = location.store if location.store_named else layout.default_store_dir(root, replay=True)
    if (manifest := layout.read_manifest(store_dir)) and not manifest.replay:
        raise DriftError(f"{store_dir} holds live steps, which a replay would replace. Give --store a new folder.")
    if not manifest and (store_dir / SHADOW).exists():
        raise DriftError(f"{store_dir} may hold live steps, which a replay would replace. Give --store a new folder.")
    sources: Mapping[str, str] = {}
    with suppress(DatabaseFailure), open_existing_journal(store_dir) as journal:
        sources = journal.db.get(_LOST_FILES, {}) if journal else {}
    for path, transcript in sources.items():
        if not os.path.exists(transcript) and not os.path.lexists(on_disk(root, path)):
            raise DriftError(
                f"The last replay may hold the only copy of {path}, because {transcript} is gone.\n"
                f"Give --store a new folder, or run: {command_line(['store', 'remove', '--store', str(store_dir)])}"
            )
    return store_dir


def remember_lost_files(journal: Journal, transcripts: Mapping[str, Path]) -> None:
    """Save which transcript each lost file came from. Clients delete old transcripts, Claude Code after 30 days."""
    journal.db.put(_LOST_FILES, {path: str(file.absolute()) for path, file in transcripts.items()})


@contextmanager
def empty_store(store_dir: Path, root: Path, settings: Settings) -> Iterator[repository.Shadow]:
    """Replace the store with an empty one, and hold its lock."""
    layout.create_store_dir(store_dir)
    with layout.locked(store_dir, settings.limits_lock_wait):
        layout.write_manifest(store_dir, layout.Manifest(root, replay=True))
        shutil.rmtree(store_dir / SHADOW, ignore_errors=True)
        discard(store_dir / JOURNAL)
        discard_index(store_dir)
        repository.create(store_dir / SHADOW)
        yield repository.Shadow(store_dir / SHADOW)


class BlobCopier:
    """Blobs are copied rather than referred to, so that steps survive a rebase."""

    def __init__(self, objects: Objects, target: repository.Shadow, size_limit: int) -> None:
        self._objects = objects
        self._target = target
        self._size_limit = size_limit
        self._copies: dict[str, str | Skip] = {}

    def is_copied(self, entry: Entry) -> bool:
        return entry.blob in self._copies

    def copy(self, entry: Entry) -> Entry | Skip:
        if not self.is_copied(entry):
            if (content := self._objects.read(entry.blob, self._size_limit)) is not None:
                self._copies[entry.blob] = self.write(content)
            else:
                self._copies[entry.blob] = Skip.MISSING if self._objects.size(entry.blob) is None else Skip.TOO_LARGE
        copy = self._copies[entry.blob]
        return copy if isinstance(copy, Skip) else Entry(copy, entry.mode)

    def write(self, content: bytes) -> str | Skip:
        if len(content) > self._size_limit:
            return Skip.TOO_LARGE
        return Skip.SECRET if is_private_key(content) else self._target.write_blob(content)
