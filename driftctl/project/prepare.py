"""Making a store usable: creating it, and replacing a database that is damaged."""

from pathlib import Path

from driftctl import __version__
from driftctl.config.settings import Settings
from driftctl.storage import layout
from driftctl.storage.database import discard
from driftctl.storage.index.index import FILES, LAYOUT, Index, discard_index
from driftctl.storage.journal.journal import Journal
from driftctl.storage.layout import JOURNAL, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository
from driftctl.system.errors import DamagedDatabase, DriftError
from driftctl.system.reporter import SILENT, Reporter


def prepare_store(location: Location, lock_timeout: float, reporter: Reporter = SILENT) -> None:
    """Create the project's store if it has none, or take over the one named with --store."""
    store_dir = location.store
    manifest = layout.read_manifest(store_dir)
    if manifest and manifest.replay:
        raise DriftError(
            f"{store_dir} holds a replay, which cannot be added to or restored from.\n"
            "Use `driftctl show` to get a file out of it."
        )
    if not location.root.is_dir():
        raise DriftError(f"The project {location.root} is gone. If it has moved, name its new place with --repo.")
    is_other = manifest is not None and not manifest.is_usual_for(location.root)
    if is_other and not location.store_named:
        raise DriftError(f"{store_dir} is no longer the store of {location.root}. Start driftctl again.")
    attaches = is_other and location.both_named
    if manifest and not attaches and manifest.is_for_inode(location.root.stat()) and (store_dir / SHADOW).is_dir():
        return
    if location.root.is_relative_to(store_dir):
        raise DriftError(f"The store cannot be {store_dir}, which holds the project. Give --store another folder.")
    from driftctl.project import moves  # Most snapshots have returned by now.

    for hint in () if manifest else moves.move_hints(location):
        reporter.advise(f"This starts a new store. {hint}")
    layout.create_store_dir(store_dir)
    with layout.locked(store_dir, lock_timeout):
        if attaches:
            moves.reattach(location, reporter)
        else:
            moves.record_folder(location, reporter)
        if not (store_dir / SHADOW).is_dir():
            discard_index(store_dir)
            # The journal's labels and costs belong to lost steps, whose numbers are about to be reused.
            discard(store_dir / JOURNAL, keep_as=layout.damaged_journal_path(store_dir))
            repository.create(store_dir / SHADOW)


def open_journal(store_dir: Path, reporter: Reporter) -> Journal:
    try:
        return Journal(store_dir / JOURNAL)
    except DamagedDatabase:
        discard_damaged(store_dir / JOURNAL, reporter)
        return Journal(store_dir / JOURNAL)


def open_index(store_dir: Path, settings: Settings, journal: Journal) -> Index:
    key = f"{__version__} {LAYOUT} {settings.analysis_key} {journal.identity}"
    try:
        return Index(store_dir, key)
    except DamagedDatabase:
        discard_index(store_dir)
        return Index(store_dir, key)


def discard_damaged(path: Path, reporter: Reporter) -> None:
    """Delete a damaged index, which can be rebuilt, or set a damaged journal aside."""
    kept = None if path.name in FILES else layout.damaged_journal_path(path.parent)
    discard(path, keep_as=kept)
    if kept:
        reporter.warn(
            f"The journal was damaged, and is set aside as {kept}. Every step is intact, without its label and cost."
        )
