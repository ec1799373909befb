"""Every project, and every brake in Python, at a glance. Nothing here takes a store's lock."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from driftctl.model.errors import DamagedManifest, DriftError
from driftctl.model.steps import Step
from driftctl.snapshots import store
from driftctl.snapshots.objects import read_branch
from driftctl.workflows import configuration, stores
from driftctl.workflows.brake import sites
from driftctl.workflows.brake.sites import Site
from driftctl.workflows.dashboard.tasks import Tasks, tasks
from driftctl.workflows.location import Location, locate

_ADVICE = "`driftctl store verify` says more."


@dataclass(frozen=True)
class Glance:
    folder: Path
    site: Site | None = None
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
    if named and not store.is_store(named):
        raise DriftError(f"{named} is not a store. `driftctl store list` shows those that there are.")
    try:
        folder = locate(repo, named).store.resolve()
    except DamagedManifest as damage:
        folder = damage.folder
    return folder if store.is_store(folder) else None


def folders(elsewhere: Iterable[Path]) -> dict[Path, str | None]:
    """Each store, and each named brake's folder with its name."""
    candidates = list(elsewhere)
    brakes: dict[Path, str | None] = {}
    with suppress(OSError, DriftError):
        candidates += (Path(it) for it in os.scandir(store.stores_home()) if not it.is_symlink())
        brakes = {sites.named(name).folder: name for name in sites.known_names() if name.strip()}
    return dict.fromkeys(filter(_is_store, candidates)) | brakes


def _is_store(folder: Path) -> bool:
    try:
        return store.is_store(folder)
    except OSError:
        return False


def stamp(glance: Glance) -> object:
    """It differs whenever what is in the store may. Reading the store leaves it as it is."""
    files = {}
    with suppress(OSError):
        for it in list(os.scandir(glance.folder)):
            if it.is_file() and not it.name.startswith(store.INDEX) and not it.name.endswith("-shm"):
                files[it.name] = content_stamp(it.path)
    files.setdefault(f"{store.JOURNAL}-wal", None)
    root = glance.location.root if glance.location else None
    project = root and (os.path.isdir(root), content_stamp(root / configuration.PROJECT_FILE))
    return files, read_branch(glance.folder / store.SHADOW), project, content_stamp(configuration.user_file())


def content_stamp(file: str | Path) -> object:
    """An empty file counts as none, because SQLite makes an empty log for whoever reads."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None


def glance(folder: Path, brake: str | None) -> Glance:
    found = _of_store(folder) if brake is None else Glance(folder, sites.named(brake))
    if not found.site or found.is_replay:
        return found
    try:
        return replace(found, tasks=(running := tasks(found.site)), problem=found.problem or running.trouble)
    except (DriftError, OSError) as error:
        return replace(found, problem=found.problem or str(error))


def _of_store(folder: Path) -> Glance:
    listed = stores.describe(folder)
    problem = listed.problem and f"The store cannot be read: {listed.problem}. In its project, {_ADVICE}"
    if not listed.root:
        return Glance(folder, problem=problem)
    location = Location(listed.root, folder, store_named=folder != store.default_folder(listed.root).resolve())
    return Glance(folder, Site(location), listed.replay, not listed.root_exists, listed.last, problem)
