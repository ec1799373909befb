"""Opening a project for one piece of work, and keeping one open between many."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

from driftctl.config.settings import Settings
from driftctl.project.change_detector import ChangeDetector
from driftctl.project.project import Project, prepare_store
from driftctl.storage.database import identity_of
from driftctl.storage.layout import INDEX, JOURNAL
from driftctl.storage.location import Location, refuse_wide_root
from driftctl.system.errors import Busy, DamagedDatabase, DriftError, RetryCommand, UsageError
from driftctl.system.reporter import Reporter

_residents: list["ProjectCache"] = []
_VERSIONS_KEPT = 256


@contextmanager
def open_project(
    location: Location, settings: Settings, reporter: Reporter, *, create: bool = False, writes: bool = False
) -> Iterator[Project]:
    """`writes` is for work that records steps, which a replay cannot take. `create` also makes a store."""
    is_new = create and not location.has_store
    if create or (writes and location.has_store):
        refuse_wide_root(location.root)
        prepare_store(location, settings)
    with _holding(location, settings, reporter) as project:
        try:
            yield project
        except DamagedDatabase as damage:
            project.heal(damage)
            if project.has_recorded:
                raise DriftError(f"{damage} It was started afresh, and the step is recorded.") from damage
            raise RetryCommand(str(damage)) from damage
        except (DriftError, OSError, KeyboardInterrupt) as error:
            if is_new:
                project.disown_if_unused()
            is_reading = not create and not writes and isinstance(error, DriftError)
            if is_reading and not isinstance(error, UsageError) and (project.was_replaced or project.is_outdated()):
                raise RetryCommand(str(error)) from error  # It has met a `store gc` halfway.
            raise


class ProjectCache:
    """While this is open, `opened` gives the same project each time, with all that it has in memory. For one thread."""

    def __init__(self, location: Location, change_detector: ChangeDetector, *, analyzes_later: bool = False) -> None:
        self.location = location
        self._change_detector = change_detector
        self._analyzes_later = analyzes_later
        self._project: Project | None = None
        self._databases: list[object] = []
        _residents.append(self)

    def project(self, location: Location, settings: Settings, reporter: Reporter) -> Project:
        self.drop_replaced()
        project = self._project
        if project and project.settings.analysis_key == settings.analysis_key and location.has_store:
            project.location, project.settings, project.reporter = location, settings, reporter
            project.has_recorded = project.was_replaced = False
            if "sources" in vars(project):
                project.sources.keep_last(_VERSIONS_KEPT)
            try:
                with project.locked() if project.is_behind() else nullcontext():
                    return project
            except Busy:
                raise
            except (DriftError, OSError):
                self._close()
                raise
        self._close()
        self._project = Project(location, settings, reporter)
        self._project.change_detector, self._project.analyzes_later = self._change_detector, self._analyzes_later
        self._databases = self._identify_databases()
        return self._project

    def drop_replaced(self) -> None:
        """Held open, a database that was purged would stay on the disk, and a damaged one would lock others out."""
        if self._databases and self._databases != self._identify_databases():
            self._databases = []
            self._change_detector.forget()
            self._close()

    def close(self) -> None:
        _residents.remove(self)
        self.drop_replaced()
        self._close()

    def _identify_databases(self) -> list[object]:
        return [identity_of(f"{self.location.store}/{name}") for name in (JOURNAL, INDEX)]

    def _close(self) -> None:
        project, self._project = self._project, None
        if project:
            project.close()


def _holding(location: Location, settings: Settings, reporter: Reporter) -> AbstractContextManager[Project]:
    for resident in _residents:
        if (resident.location.root, resident.location.store) == (location.root, location.store):
            return nullcontext(resident.project(location, settings, reporter))
    return closing(Project(location, settings, reporter))
