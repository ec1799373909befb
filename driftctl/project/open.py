"""Opening a project for one command, and keeping it open in a long-running process."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.project.change_detector import ChangeDetector
from driftctl.project.prepare import prepare_store
from driftctl.project.project import Project
from driftctl.storage.database import file_identity
from driftctl.storage.journal.journal import KeptJournal
from driftctl.storage.layout import ANALYSIS, INDEX, JOURNAL
from driftctl.storage.location import Location, OpenMode, refuse_wide_root
from driftctl.system.errors import Busy, DamagedDatabase, DatabaseReset, DriftError, RetryCommand, UsageError
from driftctl.system.reporter import SILENT, Reporter

_caches: dict[tuple[Path, Path], "ProjectCache"] = {}
_MAX_CACHED_VERSIONS, _MAX_CACHED_BYTES = 256, 1 << 20


@contextmanager
def open_project(
    location: Location,
    mode: OpenMode = OpenMode.READ,
    reporter: Reporter = SILENT,
    *,
    settings: Settings | None = None,
    lock_timeout: float | None = None,
) -> Iterator[Project]:
    """Open a project's store. If it turns out to be damaged, repair it and raise `RetryCommand`.

    The settings are loaded unless they are given. `lock_timeout` can only shorten the wait in `limits.lock_wait`.
    """
    settings = settings or load_config(location.root, reporter).settings
    timeout = settings.limits_lock_wait if lock_timeout is None else min(lock_timeout, settings.limits_lock_wait)
    is_new = mode is OpenMode.CREATE and not location.has_store
    if is_new or (mode is not OpenMode.READ and location.has_store):
        refuse_wide_root(location.root)
        prepare_store(location, timeout, reporter)
    with ExitStack() as stack:
        if cache := _caches.get((location.root, location.store)):
            project = cache.get(location, settings, reporter, timeout)
        else:
            project = stack.enter_context(closing(Project(location, settings, reporter, timeout)))
        try:
            yield project
        except DamagedDatabase as damage:
            project.reset_database(damage)
            if project.has_recorded:
                raise DatabaseReset(f"{damage} It was started afresh, and the step is recorded.") from damage
            raise RetryCommand(str(damage)) from damage
        except (DriftError, OSError, KeyboardInterrupt) as error:
            if is_new:
                project.remove_manifest_if_empty()
            is_reading = mode is OpenMode.READ and isinstance(error, DriftError)
            if is_reading and not isinstance(error, UsageError) and (project.was_replaced or project.is_outdated()):
                raise RetryCommand(str(error)) from error  # A `store gc` rewrote the store during the read.
            raise


class ProjectCache:
    """While this is open, `open_project` reuses one project and its caches. Use it from one thread."""

    def __init__(
        self, location: Location, change_detector: ChangeDetector, *, analyzes_when_idle: bool = False
    ) -> None:
        self.location = location
        self._change_detector = change_detector
        self._analyzes_when_idle = analyzes_when_idle
        self._project: Project | None = None
        self._kept_journal: KeptJournal | None = None
        self._database_ids: list[object] = []
        _caches[location.root, location.store] = self

    def get(self, location: Location, settings: Settings, reporter: Reporter, lock_timeout: float) -> Project:
        self.drop_replaced()
        project = self._project
        is_same = project and (project.settings is settings or project.settings.analysis_key == settings.analysis_key)
        if project and is_same and location.has_store:
            project.location, project.settings, project.reporter = location, settings, reporter
            project.lock_timeout = lock_timeout
            project.has_recorded = project.was_replaced = project.is_time_limited = False
            if "sources" in vars(project):
                project.sources.shrink(_MAX_CACHED_VERSIONS, _MAX_CACHED_BYTES)
            try:
                project.refresh()
                return project
            except (DriftError, OSError) as error:
                if not isinstance(error, Busy):
                    self._close_project()
                raise
        self._close_project()
        self._project = Project(location, settings, reporter, lock_timeout)
        self._project.change_detector, self._project.analyzes_when_idle = (
            self._change_detector,
            self._analyzes_when_idle,
        )
        self._database_ids = self._read_database_ids()
        self._kept_journal = KeptJournal(location.store) if self._analyzes_when_idle else None
        return self._project

    def drop_replaced(self) -> None:
        """Close replaced databases. Left open, a purged one stays on disk and a damaged one locks others out."""
        if self._database_ids and self._database_ids != self._read_database_ids():
            self._database_ids = []
            self._change_detector.clear_cache()
            self._close_project()

    def close(self) -> None:
        del _caches[self.location.root, self.location.store]
        self.drop_replaced()
        self._close_project()

    def _read_database_ids(self) -> list[object]:
        return [file_identity(f"{self.location.store}/{name}") for name in (JOURNAL, INDEX, ANALYSIS)]

    def _close_project(self) -> None:
        project, self._project = self._project, None
        journal, self._kept_journal = self._kept_journal, None
        if journal:
            journal.close()
        if project:
            project.close()
