"""Rewriting and repacking the history. The work is done in a scratch directory, so the lock is held briefly."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from driftctl.drift.analyzer import catch_up, last_analyzed_step
from driftctl.project.project import Project
from driftctl.storage import layout
from driftctl.storage.index.index import FILES as INDEX_FILES
from driftctl.storage.index.index import discard_index
from driftctl.storage.journal.cleanup import save_frozen_findings
from driftctl.storage.layout import JOURNAL, LOST, PACKED_SIZE, REWRITE_PENDING, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository, usage
from driftctl.storage.shadow.repack import Repacker, delete
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter

Reviser = Callable[[repository.Shadow, str | None, int], str | None]
"""Writes a step's new commit on the given parent and returns it, or returns the parent to drop the step."""

_SCRATCH_PREFIX = "workshop-"
_MAX_SWEEP_TIME = 0.1
"""The longest time, in seconds, for which the lock is held to delete files."""


@contextmanager
def scratch_dir(store_dir: Path, timeout: float) -> Iterator[Path]:
    """Yield an empty directory in the store, holding the lock that lets one `gc`, `purge` or `repair` run."""
    with layout.locked(store_dir, timeout, layout.MAINTENANCE_LOCK):
        for leftover in store_dir.glob(f"{_SCRATCH_PREFIX}*"):
            delete(leftover)
        # The name is new, because a git whose parent was killed may still be writing under the old one.
        scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=store_dir))
        try:
            yield scratch
        finally:
            with suppress(OSError):
                delete(scratch)


def freeze_findings(project: Project) -> None:
    """Save the current finding ids, so that analyzing the pruned history again cannot add new ones."""
    catch_up(project)
    with project.locked(), project.journal.db.transaction():
        ids = (finding.id for finding in project.index.findings.since(0))
        save_frozen_findings(project.journal.db, last_analyzed_step(project), ids)


def rewrite(project: Project, scratch: Path, revise: Reviser, finish: Callable[[], None]) -> None:
    """Build the new history and its index while snapshots go on. `finish` runs just before they are swapped in."""
    store_dir = project.location.store
    draft = _Draft(project, scratch / "draft", revise)
    for _ in range(2):  # The second round is for the steps that were recorded during the first.
        draft.copy_new_steps()
        draft.analyze()
    with project.locked():
        tip = draft.copy_new_steps()
        finish()
        atomic_write.write_atomic(store_dir / REWRITE_PENDING, b"")
        # The old index goes first. If this is killed, the next command makes one for whichever history it finds.
        discard_index(store_dir)
        project.shadow.publish(tip)
        for name in INDEX_FILES:
            (draft.store_dir / name).replace(store_dir / name)
    catch_up(project)


def repack(project: Project, scratch: Path, *, thorough: bool = False) -> None:
    """Pack the objects. After a rewrite, or if `thorough`, delete every object that no step needs."""
    store_dir = project.location.store
    thorough = thorough or (store_dir / REWRITE_PENDING).exists()
    lost = set((store_dir / LOST).read_text("latin-1").split()) if (store_dir / LOST).exists() else set()
    # git looks for no deltas between the objects of one pack, and a replay may have every version in one.
    repacking = Repacker(store_dir / SHADOW, scratch / "packs.git", lost, recompute=project.is_replay)
    repacking.pack(project.shadow.tip())
    while True:
        with project.locked():
            if repacking.sweep(project.shadow.tip(), time.monotonic() + _MAX_SWEEP_TIME, thorough=thorough):
                break
        time.sleep(4 * layout.LOCK_POLL)
    (store_dir / REWRITE_PENDING).unlink(missing_ok=True)
    with suppress(OSError):
        (store_dir / PACKED_SIZE).write_text(str(usage.measure(store_dir).total_bytes))


class _Draft:
    """A store that shares the objects and the journal, and has a branch and an index of its own."""

    def __init__(self, project: Project, store_dir: Path, revise: Reviser) -> None:
        self.store_dir = store_dir
        self._project = project
        self._revise = revise
        self._tip: str | None = None
        self._copied: tuple[int, str | None] = (0, None)
        store_dir.mkdir()
        layout.write_manifest(store_dir, layout.Manifest(project.root, project.is_replay))
        repository.create(store_dir / SHADOW)
        delete(store_dir / SHADOW / "objects")
        for name in (f"{SHADOW}/objects", JOURNAL):
            (store_dir / name).symlink_to(project.location.store / name)
        self._shadow = repository.Shadow(store_dir / SHADOW)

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
        location = Location(project.root, self.store_dir, store_named=True)
        with closing(Project(location, project.settings, _ProgressOnly(project.reporter))) as draft:
            catch_up(draft)


class _ProgressOnly(Reporter):
    """Drops warnings, which were already given when the steps were first analyzed."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def progress(self, task: str, done: int, total: int) -> None:
        self._reporter.progress(task, done, total)
