"""Reattaching a project that has moved, and telling the user how when the move is not certain."""

import math
import os
from contextlib import suppress
from pathlib import Path

from driftctl.storage import attachment, layout
from driftctl.storage.layout import SHADOW, Manifest
from driftctl.storage.location import Location
from driftctl.storage.shadow.raw_objects import read_branch
from driftctl.storage.shadow.repository import Shadow
from driftctl.system.errors import DriftError
from driftctl.system.folder_identity import FolderId, folder_id
from driftctl.system.paths import command_line
from driftctl.system.reporter import Reporter

_MAX_HINTS = 3


def attach_command(store_dir: Path, root: Path | str) -> str:
    return command_line(["snapshot", "--store", str(store_dir), "--repo", str(root)])


def reattach(location: Location, reporter: Reporter) -> None:
    for store_dir in attachment.attach(location.store, location.root):
        if read_branch(store_dir / SHADOW):
            log = command_line(["log", "--store", str(store_dir)])
            reporter.warn(f"The steps that were recorded here until now stay in a store of their own. See `{log}`.")


def record_folder(location: Location, reporter: Reporter) -> None:
    """Note the root's identity in the manifest, so that the project can be recognized after a move."""
    manifest = layout.read_manifest(location.store) or layout.Manifest(location.root)
    if manifest.root != location.root:
        raise DriftError(f"{location.store} now belongs to {manifest.root}. Start driftctl again.")
    identity = folder_id(location.root)
    replaced = [it for it in manifest.folders if it[1:] != identity[1:]][-1:]
    if replaced and identity.born and manifest.folders[-1] in replaced:
        reporter.advise(
            f"{location.root} is not the folder that it was at the last step, and goes on with that one's history. "
            f"If that project has moved, run `{attach_command(location.store, 'NEW_PLACE')}`."
        )
    layout.write_manifest(location.store, manifest._replace(folders=(*replaced, identity)))


def move_hints(location: Location, first_step_time: float = math.inf) -> list[str]:
    """Return advice on reattaching each such store, the latest used first."""
    if location.store_named or not location.root.is_dir():
        return []
    root, identity, found = location.root, folder_id(location.root), []
    for store_dir, manifest in attachment.live_stores():
        is_same_folder = _was_same_folder(manifest, identity)
        if store_dir.is_symlink() or manifest.root == root or not (is_same_folder or _may_have_moved(manifest, root)):
            continue
        with suppress(DriftError, OSError):
            shadow = Shadow(store_dir / SHADOW)
            if not (tip := shadow.tip()):
                continue
            names, time = shadow.top_level_names(tip), shadow.step(tip).time
            shares_files = 2 * sum(os.path.lexists(root / name) for name in names) >= max(len(names), 1)
            if is_same_folder or (time <= first_step_time and (shares_files or manifest.root.name == root.name)):
                command = attach_command(store_dir, root)
                found.append((time, f"If this project was at {manifest.root}, get its history back with `{command}`."))
    return [hint for _, hint in sorted(found, reverse=True)[:_MAX_HINTS]]


def _was_same_folder(manifest: Manifest, identity: FolderId) -> bool:
    """Ignore the device's number, which can change when a disk is mounted again."""
    return identity.born is not None and any(it[1:] == identity[1:] for it in manifest.folders)


def _may_have_moved(manifest: Manifest, root: Path) -> bool:
    """Linked worktrees come and go, and each looks like the last. They are recognized only as the same folder."""
    is_gone = os.path.realpath(manifest.root) == str(root) or not os.path.isdir(manifest.root)
    return is_gone and not (root / ".git").is_file() and not manifest.root.is_relative_to(root)
