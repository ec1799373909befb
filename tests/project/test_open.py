import weakref
from contextlib import closing

from driftctl.config.settings import Settings
from driftctl.project.change_detector import ChangeDetector
from driftctl.project.open import ProjectCache, open_project
from driftctl.storage.location import Location


def test_a_project_that_stays_open_keeps_recent_file_versions_and_frees_old_ones(project):
    project.write({"empty.py": ""})
    project.ctl("snapshot", "--store", store := project.base / "store")
    location = Location(project.root, store, True)
    versions = []

    with closing(ProjectCache(location, ChangeDetector(location))):
        for request in range(1000):
            with open_project(location, settings=Settings()) as opened:
                if versions:
                    assert versions[-1](), "The last request's work is not reused."
                    if not versions[0]():
                        break
                entry = opened.state(1).files["empty.py"]
                versions += [weakref.ref(opened.sources.of(f"m{request}_{n}.py", entry)) for n in range(20)]

        assert versions[0]() is None
