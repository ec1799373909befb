"""Comparing the files on disk with the last step. Their blobs are stored; no step is made."""

from collections.abc import Set

from driftctl.model.steps import State
from driftctl.project.change_detector import lister_for
from driftctl.project.project import Project
from driftctl.storage.index import steps
from driftctl.system.paths import folder_of, folders_above
from driftctl.worktree.git.ls_files import Listing
from driftctl.worktree.scanner import Scan, Scanner


def scan_project(project: Project) -> tuple[State, Scan]:
    """The last step, and all of the files as they are now."""
    return scan_all(project, lister_for(project.location).whole())


def scan_all(project: Project, listing: Listing) -> tuple[State, Scan]:
    ledger = project.index.ledger
    files, stamps = ledger.files()
    last = ledger.last()
    previous = State(files, ledger.permissions(last), ledger.skipped(last), project.umask())
    scanner = Scanner(project.root, previous, stamps, project.settings)
    paths = listing.paths | files.keys()
    return previous, scanner.scan(paths, listing, project.shadow, project.observer, is_first=not files)


def scan_some(project: Project, listing: Listing, suspects: Set[str]) -> tuple[State, Scan]:
    """Both states cover only the suspects, and the permissions of the folders above them."""
    db, ledger = project.index.db, project.index.ledger
    files, stamps = steps.files_among(db, suspects)
    paths = files.keys() | (suspects & listing.paths)
    parents = {folder_of(path) for path in paths}
    folders = parents.union(*map(folders_above, parents))
    permissions = steps.permissions_among(db, [*paths, *(f"{folder}/" for folder in folders)])
    skipped = {path: why for path, why in ledger.skipped(ledger.last()).items() if path in suspects}
    previous = State(files, permissions, skipped, project.umask())
    return previous, Scanner(project.root, previous, stamps, project.settings).scan(
        paths,
        listing,
        project.shadow,
        project.observer,
        is_first=not steps.has_files(db),
        holds_others=lambda folder: steps.holds_others(db, folder, paths),
    )
