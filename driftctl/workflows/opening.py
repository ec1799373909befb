"""Opening a project for one piece of work."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from driftctl.model.errors import DamagedDatabase, DriftError, Healed
from driftctl.model.progress import Observer
from driftctl.model.settings import Settings
from driftctl.workflows.location import Location, refuse_wide_root
from driftctl.workflows.project import Project, prepare_store


@contextmanager
def opened(
    location: Location, settings: Settings, observer: Observer, *, create: bool = False, writes: bool = False
) -> Iterator[Project]:
    """`writes` is for work that records steps, which a replay cannot take. `create` also makes a store."""
    is_new = create and not location.has_store
    if create or (writes and location.has_store):
        refuse_wide_root(location.root)
        prepare_store(location, settings)
    with closing(Project(location, settings, observer)) as project:
        try:
            yield project
        except DamagedDatabase as damage:
            project.heal(damage)
            if project.has_recorded:
                raise DriftError(f"{damage} It was started afresh, and the step is recorded.") from damage
            raise Healed(str(damage)) from damage
        except (DriftError, OSError, KeyboardInterrupt):
            if is_new:
                project.disown_if_unused()
            raise
