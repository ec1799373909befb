"""Comparing the files on disk with the last step. A scan stores their blobs, but records no step."""

import os
from collections.abc import Iterable, Set
from functools import partial

from driftctl.model.steps import Change, State, differences
from driftctl.project.change_detector import lister_for
from driftctl.project.project import Project
from driftctl.source.renames import pair_renames
from driftctl.storage.index import steps
from driftctl.system.paths import folder_of, folders_above
from driftctl.system.reporter import Reporter
from driftctl.worktree.git.ls_files import Listing
from driftctl.worktree.scanner import Scan, Scanner


def scan_project(project: Project, listing: Listing | None = None) -> tuple[State, Scan]:
    """Return the state of the last step, and a scan of every file on disk."""
    listing = listing or lister_for(project.location).list_all()
    step_table = project.index.steps
    files, stamps = step_table.files()
    last = step_table.last()
    previous = State(files, step_table.permissions(last), step_table.skipped(last), project.umask())
    scanner = Scanner(project.root, previous, stamps, project.settings)
    paths = listing.paths | files.keys()
    encrypted = lister_for(project.location).encrypted(listing, listing.paths)
    return previous, scanner.scan(
        paths, listing, project.shadow, project.reporter, is_first=not files, encrypted=encrypted
    )


def scan_paths(
    project: Project, listing: Listing, candidates: Set[str], reporter: Reporter | None = None
) -> tuple[State, Scan]:
    """Return the same for the candidate paths alone, with the permissions of the folders above them."""
    db, step_table = project.index.db, project.index.steps
    files, stamps = steps.files_among(db, candidates)
    paths = files.keys() | (candidates & listing.paths)
    parents = {folder_of(path) for path in paths}
    folders = parents.union(*map(folders_above, parents))
    permissions = steps.permissions_among(db, [*paths, *(f"{folder}/" for folder in folders)])
    skipped = {path: reason for path, reason in step_table.skipped(step_table.last()).items() if path in candidates}
    previous = State(files, permissions, skipped, project.umask())
    scanner = Scanner(project.root, previous, stamps, project.settings)
    is_first = not steps.has_files(db)
    holds_others = partial(steps.has_other_files, db, paths=paths)
    encrypted = lister_for(project.location).encrypted(listing, paths & listing.paths)
    scan = partial(scanner.scan, paths, listing, project.shadow, reporter or project.reporter)
    return previous, scan(is_first=is_first, encrypted=encrypted, has_other_files=holds_others)


def survey(project: Project, paths: Iterable[str]) -> tuple[dict[str, os.stat_result], Scan]:
    """Return the status and the stamps of the paths, without reading any file."""
    return Scanner(project.root, State({}, {}, {}, 0), {}, project.settings).survey(paths)


def unrecorded_changes(project: Project) -> tuple[State, list[Change]]:
    """Return the files on disk, and how they differ from the last step. The lock must be held."""
    recorded, scan = scan_project(project)
    return scan.state, pair_renames(differences(recorded.files, scan.state.files), project.shadow)
