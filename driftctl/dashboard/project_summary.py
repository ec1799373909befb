"""Every project, and every brake in Python, at a glance. Nothing here takes a store's lock."""

import hashlib
import os
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from driftctl.config.files import PROJECT_FILE, user_config_file
from driftctl.dashboard.runs import Tasks, tasks
from driftctl.guard.brake import target
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.steps import Step
from driftctl.storage import guard_state, layout
from driftctl.storage.location import Location, locate
from driftctl.storage.shadow.raw_objects import Objects, read_branch
from driftctl.system.errors import DamagedManifest, DriftError
from driftctl.system.file_stamps import stat_or_none


@dataclass(frozen=True)
class ProjectSummary:
    folder: Path
    site: BrakeTarget | None = None
    """None until it has been read, and if the store does not say whose it is."""
    is_replay: bool = False
    is_gone: bool = False
    """The project's folder is, not the store."""
    last: Step | None = None
    problem: str | None = None
    tasks: Tasks = field(default_factory=Tasks)

    @property
    def id(self) -> str:
        return id_of(self.folder)

    @property
    def location(self) -> Location | None:
        """A brake in Python has no project."""
        return self.site.location if self.site and self.site.name is None else None

    @property
    def name(self) -> str:
        return (self.site.name or self.site.location.root.name) if self.site else self.folder.name

    @property
    def active(self) -> float:
        runs = (*self.tasks.running, *self.tasks.stops)
        return max([self.last.time if self.last else 0, *(it.gauge.run.active for it in runs)])

    @property
    def options(self) -> tuple[str, ...]:
        """What a printed command needs. The page shows many projects, and cannot know where one will be pasted."""
        if self.location:
            return self.location.store_option or ("-C", str(self.location.root))
        return self.site.options if self.site else ()


def id_of(folder: Path) -> str:
    """What a page calls a store. No request ever names a path."""
    return hashlib.sha256(bytes(folder)).hexdigest()[:12]


def first_shown(repo: Path | None, named: Path | None) -> Path | None:
    """The store of the project that the command means, if it has one."""
    if named and not layout.is_store(named):
        raise DriftError(f"{named} is not a store. `driftctl store list` shows those that there are.")
    try:
        folder = locate(repo, named).store.resolve()
    except DamagedManifest as damage:
        folder = damage.folder
    return folder if layout.is_store(folder) else None


def folders(elsewhere: Iterable[Path], known: Container[Path] = ()) -> dict[Path, str | None]:
    """Each store, and each named brake's folder with its name. Those that are known to be stores need only exist."""
    candidates = list(filter(os.path.isdir, elsewhere))
    brakes: dict[Path, str | None] = {}
    with suppress(OSError, DriftError):
        candidates += (Path(it) for it in os.scandir(layout.stores_home()) if not it.is_symlink())
        brakes = {target.named(name).folder: name for name in target.known_names() if name.strip()}
    return {it: None for it in candidates if it in known or _is_store(it)} | brakes


def _is_store(folder: Path) -> bool:
    try:
        return layout.is_store(folder)
    except OSError:
        return False


def quick_stamp(folder: Path) -> object:
    """Cheaper than a stamp, and it differs whenever a store's journal may. To read the journal changes it too."""
    return content_stamp(folder), content_stamp(f"{folder}/{layout.JOURNAL}-wal")


def stamp(glance: ProjectSummary) -> object:
    """It differs whenever what is in the store may. Reading the store leaves it as it is."""
    files: dict[str, object] = {}
    with suppress(OSError):
        for it in list(os.scandir(glance.folder)):
            is_record = it.is_file() and not it.name.startswith(layout.INDEX) and not it.name.endswith("-shm")
            if is_record and (content := content_stamp(it.path)):
                files[it.name] = content
    is_paused = glance.site and guard_state.is_paused(glance.site.location)
    root = glance.location.root if glance.location else None
    project = root and (os.path.isdir(root), content_stamp(root / PROJECT_FILE))
    tip = read_branch(glance.folder / layout.SHADOW)
    return files, tip, is_paused, project, content_stamp(user_config_file())


def content_stamp(file: str | Path) -> object:
    """An empty file counts as none, because SQLite makes an empty log for whoever reads."""
    status = stat_or_none(file)  # Not `file_stamp`: SQLite changes the ctime of its log when it opens it.
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status and status.st_size else None


def glance(folder: Path, brake: str | None) -> ProjectSummary:
    found = _of_store(folder) if brake is None else ProjectSummary(folder, target.named(brake))
    if found.is_replay or not found.site:
        return found
    try:
        return replace(found, tasks=(running := tasks(found.site)), problem=found.problem or running.trouble)
    except (DriftError, OSError) as error:
        return replace(found, problem=found.problem or str(error))


def _of_store(folder: Path) -> ProjectSummary:
    if not (manifest := layout.read_manifest(folder)):
        raise DriftError(f"{folder / layout.MANIFEST} is missing. Run `driftctl store repair` in the project.")
    root, tip = manifest.root, read_branch(folder / layout.SHADOW)
    commit = Objects(folder / layout.SHADOW).commit(tip) if tip else None
    problem = "The last step is damaged. Run `driftctl store repair` in the project." if tip and not commit else None
    site = BrakeTarget(Location(root, folder, store_named=folder != layout.default_folder(root).resolve()))
    return ProjectSummary(
        folder, site, manifest.replay, not os.path.isdir(root), commit.step if commit else None, problem
    )
