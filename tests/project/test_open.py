import weakref
from contextlib import closing

from driftctl.config.settings import Settings
from driftctl.project.change_detector import ChangeDetector
from driftctl.project.open import ProjectCache, open_project
from driftctl.storage.location import Location


def test_a_resident_lets_go_of_old_versions_however_small(project):
    project.write({f"m{n}.py": "" for n in range(300)})
    project.ctl("snapshot", "--store", store := project.base / "store")
    place = Location(project.root, store, True)
    with closing(ProjectCache(place, ChangeDetector(place))):
        with open_project(place, settings=Settings()) as held:
            versions = [weakref.ref(held.sources.of(*file)) for file in held.state(1).files.items()]
            assert all(version() for version in versions)
        with open_project(place, settings=Settings()):
            assert (versions[0](), bool(versions[-1]())) == (None, True)
