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
    step_table = project.index.steps
    files, stamps = step_table.files()
    last = step_table.last()
    previous = State(files, step_table.permissions(last), step_table.skipped(last), project.umask())
    scanner = Scanner(project.root, previous, stamps, project.settings)
    paths = listing.paths | files.keys()
    return previous, scanner.scan(paths, listing, project.shadow, project.reporter, is_first=not files)


def scan_some(project: Project, listing: Listing, suspects: Set[str]) -> tuple[State, Scan]:
    """Both states cover only the suspects, and the permissions of the folders above them."""
    db, step_table = project.index.db, project.index.steps
    files, stamps = steps.files_among(db, suspects)
    paths = files.keys() | (suspects & listing.paths)
    parents = {folder_of(path) for path in paths}
    folders = parents.union(*map(folders_above, parents))
    permissions = steps.permissions_among(db, [*paths, *(f"{folder}/" for folder in folders)])
    skipped = {path: why for path, why in step_table.skipped(step_table.last()).items() if path in suspects}
    previous = State(files, permissions, skipped, project.umask())
    return previous, Scanner(project.root, previous, stamps, project.settings).scan(
        paths,
        listing,
        project.shadow,
        project.reporter,
        is_first=not steps.has_files(db),
        holds_others=lambda folder: steps.has_other_files(db, folder, paths),
    )
