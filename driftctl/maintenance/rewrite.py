"""What `gc`, `purge` and `repair` share: one runs at a time, prepares its work aside, and takes the lock briefly."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from driftctl.drift.analyzer import catch_up, last_analyzed_step
from driftctl.project.project import Project
from driftctl.storage import layout
from driftctl.storage.database import discard
from driftctl.storage.journal.cleanup import settle_findings
from driftctl.storage.layout import INDEX, JOURNAL, LOST, SHADOW, UNSWEPT
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository
from driftctl.storage.shadow.repack import Repacking, delete
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter

Reviser = Callable[[repository.Shadow, str | None, int], str | None]
"""Writes a step's new commit on the given parent, and returns it. To drop the step, it returns the parent."""

_PREFIX = "workshop-"
_TURN = 0.1
"""Seconds for which files are deleted in one hold of the lock."""


@contextmanager
def scratch_dir(folder: Path, timeout: float) -> Iterator[Path]:
    """An empty folder in the store, for as long as the upkeep lock is held."""
    with layout.locked(folder, timeout, layout.UPKEEP_LOCK):
        for leftover in folder.glob(f"{_PREFIX}*"):
            delete(leftover)
        # The name is new, because a git whose parent was killed may still be writing under the old one.
        workshop = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder))
        try:
            yield workshop
        finally:
            with suppress(OSError):
                delete(workshop)


def freeze_findings(project: Project) -> None:
    """Notes the findings that there are, so that the rules cannot come to others from a history with holes."""
    catch_up(project)
    with project.locked(), project.journal.db.transaction():
        settle_findings(
            project.journal.db, last_analyzed_step(project), (it.id for it in project.index.findings.since(0))
        )


def rewrite(project: Project, workshop: Path, revise: Reviser, finish: Callable[[], None] = lambda: None) -> None:
    """The new history and its index are made aside, while snapshots go on. `finish` runs just before the swap."""
    folder = project.location.store
    draft = _Draft(project, workshop / "draft", revise)
    for _ in range(2):  # The second round is for the steps that were recorded during the first.
        draft.copy_new_steps()
        draft.analyze()
    with project.locked():
        tip = draft.copy_new_steps()
        finish()
        atomic_write.write_atomic(folder / UNSWEPT, b"")
        # The old index goes first. If this is killed, the next command makes one for whichever history it finds.
        discard(folder / INDEX)
        project.shadow.publish(tip)
        (draft.folder / INDEX).replace(folder / INDEX)
    catch_up(project)


def repack(project: Project, workshop: Path, *, thorough: bool = False) -> None:
    """After a rewrite, or if `thorough`, nothing is spared that the steps do not need."""
    folder = project.location.store
    thorough = thorough or (folder / UNSWEPT).exists()
    # git looks for no deltas between the objects of one pack, and a replay may have every version in one.
    repacking = Repacking(folder / SHADOW, workshop / "packs.git", lost_objects(folder), afresh=project.is_replay)
    repacking.pack(project.shadow.tip())
    while True:
        with project.locked():
            if repacking.sweep(project.shadow.tip(), time.monotonic() + _TURN, thorough=thorough):
                break
        time.sleep(4 * layout.LOCK_POLL)
    (folder / UNSWEPT).unlink(missing_ok=True)


def lost_objects(folder: Path) -> set[str]:
    """Those that `repair` could not find anywhere."""
    return set((folder / LOST).read_text("latin-1").split()) if (folder / LOST).exists() else set()


class _Draft:
    """A store that shares the objects and the journal, and has a branch and an index of its own."""

    def __init__(self, project: Project, folder: Path, revise: Reviser) -> None:
        self.folder = folder
        self._project = project
        self._revise = revise
        self._tip: str | None = None
        self._copied: tuple[int, str | None] = (0, None)
        folder.mkdir()
        layout.write_manifest(folder, layout.Manifest(project.root, project.is_replay))
        repository.create(folder / SHADOW)
        delete(folder / SHADOW / "objects")
        for name in (f"{SHADOW}/objects", JOURNAL):
            (folder / name).symlink_to(project.location.store / name)
        self._shadow = repository.Shadow(folder / SHADOW)

    def copy_new_steps(self) -> str:
        project = self._project
        with project.locked():
            done, commit = self._copied
            if project.index.steps.commit(done) != commit:
                raise DriftError("The store was replaced meanwhile. Try again.")
            numbers = project.index.steps.numbers(after=done)
        for count, number in enumerate(numbers, 1):
            self._tip = self._revise(self._shadow, self._tip, number)
            self._copied = (number, project.commit(number))
            project.reporter.progress("Rewriting steps", count, len(numbers))
        assert self._tip
        if numbers:
            self._shadow.publish(self._tip)
        return self._tip

    def analyze(self) -> None:
        project = self._project
        location = Location(project.root, self.folder, store_named=True)
        with closing(Project(location, project.settings, _ProgressOnly(project.reporter))) as draft:
            catch_up(draft)


class _ProgressOnly(Reporter):
    """Whatever the analysis has to warn of, it has said before."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def progress(self, task: str, done: int, total: int) -> None:
        self._reporter.progress(task, done, total)
