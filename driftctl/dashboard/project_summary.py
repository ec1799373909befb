"""Summaries of every project and named brake. Nothing here takes a store's lock."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from driftctl.config.files import PROJECT_FILE, user_config_file
from driftctl.dashboard.runs import RunList, last_prompt_time, load_runs
from driftctl.dashboard.view import PageLinks
from driftctl.guard.brake import target as brake_target
from driftctl.guard.brake.target import BrakeTarget
from driftctl.maintenance import stores
from driftctl.model.steps import Step
from driftctl.storage import guard_state, layout
from driftctl.storage.index.index import FILES as INDEX_FILES
from driftctl.storage.location import Location, locate
from driftctl.storage.project_names import distinct_name
from driftctl.storage.shadow.raw_objects import read_branch
from driftctl.system.errors import DamagedManifest, DriftError
from driftctl.system.file_stamps import stat_or_none
from driftctl.text.phrases import shortened

_REPAIR_ADVICE = "Run `driftctl store repair` in the project."


@dataclass(frozen=True)
class ProjectSummary:
    store_dir: Path
    target: BrakeTarget | None = None
    """None until the store's manifest has been read."""
    is_replay: bool = False
    is_root_missing: bool = False
    last_step: Step | None = None
    error: str | None = None
    runs: RunList = field(default_factory=RunList)
    last_prompt: float | None = None
    """When the latest prompt was given."""
    label: str = ""
    """A name that no other project has. `with_labels` sets it."""

    @property
    def id(self) -> str:
        return store_id(self.store_dir)

    @property
    def location(self) -> Location | None:
        """Return the project's location, or None for a named brake."""
        return self.target.location if self.target and self.target.name is None else None

    @property
    def name(self) -> str:
        return (self.target.name or self.target.location.root.name) if self.target else self.store_dir.name

    @property
    def links(self) -> PageLinks:
        store_option = self.location.store_option if self.location else ()
        return PageLinks(store_option, self.options, self.is_replay, project=self.id)

    @property
    def last_active(self) -> float:
        runs = (*self.runs.running, *self.runs.stops)
        return max([self.last_step.time if self.last_step else 0, *(it.progress.run.active for it in runs)])

    @property
    def options(self) -> tuple[str, ...]:
        """Return the options that make a printed command work from any directory."""
        if self.location:
            return self.location.store_option or ("-C", str(self.location.root))
        return self.target.options if self.target else ()


def with_labels(projects: Sequence[ProjectSummary]) -> list[ProjectSummary]:
    """Tell projects of one name apart by the folders above them, and the stores of one project by their own names."""
    roots = defaultdict(list)
    for location in filter(None, (it.location for it in projects)):
        roots[location.root.name].append(location.root)

    def label(project: ProjectSummary) -> str:
        name = distinct_name(project.location.root, roots[project.name]) if project.location else project.name
        return shortened(name, 200) + " (replay)" * project.is_replay

    labels = list(map(label, projects))
    uses = Counter(labels)
    return [
        replace(it, label=name if uses[name] == 1 else f"{name} [{it.store_dir.name}]")
        for it, name in zip(projects, labels, strict=True)
    ]


def store_id(store_dir: Path) -> str:
    """Return the id that pages use for a store, so that no request names a path."""
    return hashlib.sha256(bytes(store_dir)).hexdigest()[:12]


def initial_store(repo: Path | None, named: Path | None) -> Path | None:
    """Return the store of the project that the command line selects, if it has one."""
    if named and not layout.is_store(named):
        raise DriftError(f"{named} is not a store. `driftctl store list` lists the stores.")
    try:
        store_dir = locate(repo, named).store.resolve()
    except DamagedManifest as damage:
        store_dir = damage.folder
    return store_dir if layout.is_store(store_dir) else None


def find_stores(named_stores: Iterable[Path], known: Container[Path] = ()) -> dict[Path, str | None]:
    """Map each store to None, and each named brake's directory to its name. `known` stores are not checked again."""
    candidates = list(filter(os.path.isdir, named_stores))
    brakes: dict[Path, str | None] = {}
    with suppress(OSError, DriftError):
        candidates += (Path(it) for it in os.scandir(layout.stores_home()) if not it.is_symlink())
        brakes = {
            brake_target.named_target(name).store_dir: name for name in brake_target.known_names() if name.strip()
        }
    return {it: None for it in candidates if it in known or _is_store(it)} | brakes


def _is_store(store_dir: Path) -> bool:
    with suppress(OSError):
        return layout.is_store(store_dir)
    return False


def quick_stamp(store_dir: Path) -> object:
    """Return a cheap stamp that changes whenever the journal may have. Reading the journal also changes it."""
    return content_stamp(store_dir), content_stamp(f"{store_dir}/{layout.JOURNAL}-wal")


def full_stamp(summary: ProjectSummary) -> object:
    """Return a stamp that changes whenever the store's content may have, but not when the store is read."""
    files: dict[str, object] = {}
    with suppress(OSError):
        for entry in list(os.scandir(summary.store_dir)):
            is_record = entry.is_file() and not entry.name.startswith(INDEX_FILES) and not entry.name.endswith("-shm")
            if is_record and (content := content_stamp(entry.path)):
                files[entry.name] = content
    is_paused = summary.target and guard_state.is_paused(summary.target.location)
    root = summary.location.root if summary.location else None
    project = root and (os.path.isdir(root), content_stamp(root / PROJECT_FILE))
    tip = read_branch(summary.store_dir / layout.SHADOW)
    return files, tip, is_paused, project, content_stamp(user_config_file())


def content_stamp(file: str | Path) -> object:
    """Return a file's stamp. An empty file counts as missing, because SQLite creates an empty log for readers."""
    status = stat_or_none(file)  # Not `file_stamp`: SQLite changes the ctime of its log when it opens it.
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status and status.st_size else None


def summarize(store_dir: Path, brake: str | None) -> ProjectSummary:
    summary = (
        _summarize_store(store_dir) if brake is None else ProjectSummary(store_dir, brake_target.named_target(brake))
    )
    if not (target := summary.target):
        return summary
    try:
        summary = replace(summary, last_prompt=last_prompt_time(store_dir))
        runs = RunList() if summary.is_replay else load_runs(target)
    except (DriftError, OSError) as error:
        runs = RunList(error=str(error))
    return replace(summary, runs=runs, error=summary.error or runs.error)


def _summarize_store(store_dir: Path) -> ProjectSummary:
    # For an unreadable manifest this raises an error that names the fix, which `read_store_info` leaves out.
    if not (manifest := layout.read_manifest(store_dir)):
        raise DriftError(f"{store_dir / layout.MANIFEST} is missing. {_REPAIR_ADVICE}")
    store, root = stores.read_store_info(store_dir), manifest.root
    error = store.problem and f"{store.problem.capitalize()}. {_REPAIR_ADVICE}"
    target = BrakeTarget(Location(root, store_dir, store_named=store_dir != layout.default_store_dir(root).resolve()))
    return ProjectSummary(store_dir, target, store.replay, not store.root_exists, store.last, error)
