"""inotify, the stat cache and a scan of every file must all record the same."""

import errno
import mmap
import os
import random
import shutil
import sys
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import pytest

from driftctl.config.settings import Settings
from driftctl.drift.findings import summarize_drift
from driftctl.project import inotify_detector
from driftctl.project.open import ProjectCache, open_project
from driftctl.record.snapshot import SnapshotOptions, take_snapshot
from driftctl.storage.location import Location, OpenMode
from driftctl.worktree import inotify, stat_cache
from tests.samples import MERGE, PARSE_RATE, WRAP

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has inotify.")

FOLDERS = ["pkg", "pkg/deep", "build", "lib", "node_modules", "lib/[é] x"]
NAMES = ["a.py", "b.py", "c.log", ".env", "prod.env", "pkg", "build", "deep"]
RULES = ["", "*.log\n", "build/\n", "pkg\n", "*\n!*/\n!*.py\n", "deep/\n!c.log\n", "a.py\n"]
SETTINGS = Settings().with_values({"limits.file_size": 5000, "limits.analysis_time": 60})


class Recorders:
    """Three stores of one project."""

    def __init__(self, project, monkeypatch):
        self.locations = [Location(project.root, project.base / it, True) for it in ("watched", "cached", "scanned")]
        self.change_detector = inotify_detector.InotifyDetector(self.locations[0])
        self.scans = 0
        scan = self.change_detector._scan

        def counted(*args):
            self.scans += 1
            return scan(*args)

        monkeypatch.setattr(self.change_detector, "_scan", counted)

    def assert_agree(self, skipped=False):
        (self.locations[2].store / stat_cache.FILE_NAME).unlink(missing_ok=True)
        watched, cached, scanned = map(self._record, self.locations)
        assert watched == scanned
        assert cached == scanned
        return scanned[2 if skipped else 0]

    def wait_until_incremental(self):
        """Record until inotify is trusted, and no full scan is made."""
        for _ in range(20):
            before = self.scans
            self._record(self.locations[0])
            if self.scans == before:
                return self.assert_agree()
            time.sleep(0.02)
        raise AssertionError("It scans every time.")

    def _record(self, location):
        with open_project(location, OpenMode.CREATE, settings=SETTINGS) as project:
            taken = take_snapshot(project, SnapshotOptions())
            step, state = project.step(taken.step), project.state(taken.step)
            findings = [(it.id, it.state, it.message) for it in summarize_drift(project, everything=True).shown]
            return state.files, state, taken.skipped, replace(step, time=0), findings


@pytest.fixture
def recorders(project, monkeypatch):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(inotify_detector, "_RECHECK_BATCH", 0)
    found = Recorders(project, monkeypatch)
    with closing(ProjectCache(found.locations[0], found.change_detector)), closing(found.change_detector):
        yield found


class RandomEditor:
    def __init__(self, project, seed):
        self.project = project
        self.pick = random.Random(seed).choice

    def edit(self):
        common = [self.write, self.write, self.write, self.rename, self.move_folder, self.remove, self.chmod]
        rare = [
            self.ignore,
            self.ignore,
            self.link,
            self.fifo,
            self.make_folder,
            self.git,
            self.nest,
            self.encrypt,
            self.add_worktree,
            self.move_outside,
        ]
        with suppress(OSError, IndexError):
            self.pick(3 * common + rare)()

    def write(self):
        path = self._random_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_fifo():
            path.write_text(self.pick([PARSE_RATE, WRAP, MERGE, WRAP + MERGE, "", "x" * 6000]))

    def rename(self):
        self._existing(os.path.isfile).replace(self._random_path())

    def move_folder(self):
        self._existing(os.path.isdir).replace(self.project.root / self.pick(FOLDERS))

    def move_outside(self):
        inside, outside = self.project.root / self.pick(FOLDERS), self.project.base / "away"
        outside.replace(inside) if os.path.lexists(outside) else inside.replace(outside)

    def remove(self):
        path = self._existing(os.path.lexists)
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def chmod(self):
        self._existing(lambda it: not os.path.islink(it)).chmod(self.pick([0o700, 0o755]))

    def ignore(self):
        folder = self.project.root / self.pick(["", "", "pkg", "lib"])
        file = self.pick([".gitignore", ".gitignore", ".driftignore", ".git/info/exclude", "pyvenv.cfg"])
        (folder / file).write_text(self.pick(RULES))

    def encrypt(self):
        file = self.project.root / self.pick(["", "pkg"]) / ".gitattributes"
        file.write_text(self.pick(["", "*.py filter=git-crypt\n"]))

    def add_worktree(self):
        self.project.git("worktree", "add", "--detach", self.pick(FOLDERS), status=None)

    def link(self):
        self._random_path().symlink_to(self.pick(["a.py", "lib", "nowhere"]))

    def fifo(self):
        os.mkfifo(self._random_path())

    def make_folder(self):
        (self.project.root / self.pick(FOLDERS)).mkdir(parents=True)

    def git(self):
        commands = [("add", "-Af"), ("commit", "-am", "work"), ("rm", "-r", "--cached", "."), ("stash",), ("init",)]
        self.project.git(*self.pick(commands), status=None)

    def nest(self):
        self.project.git("init", self._existing(os.path.isdir), status=None)

    def _random_path(self):
        return self.project.root / self.pick(["", "", *FOLDERS]) / self.pick(NAMES)

    def _existing(self, wanted):
        return self.pick([it for it in sorted(self.project.root.rglob("*")) if ".git" not in it.parts and wanted(it)])


@pytest.mark.parametrize("seed", range(int(os.environ.get("DRIFTCTL_TEST_SEEDS", 4))))
def test_random_writes_renames_folder_moves_and_ignore_changes(project, recorders, seed):
    files = {"a.py": PARSE_RATE, "pkg/b.py": WRAP, "pkg/deep/c.log": "1\n"}
    project.commit(files) if seed % 2 else project.write(files)
    editor = RandomEditor(project, seed)
    recorders.wait_until_incremental()
    for _ in range(15):
        for _ in range(editor.pick([1, 1, 2, 5])):
            editor.edit()
        scans = recorders.scans
        recorders.assert_agree()
        if recorders.scans > scans:
            recorders.wait_until_incremental()


def test_ordinary_work_needs_no_scan(project, recorders):
    project.commit({"a.py": "1\n", "pkg/b.py": "1\n", ".gitignore": "build/\n*.log\n", "build/x": ""})
    (project.root / "empty").mkdir()
    recorders.wait_until_incremental()
    scans = recorders.scans

    project.write({"a.py": "2\n", "empty/new.py": "", "new/deep/c.py": "", "run.log": "", "build/y": ""})
    recorders.assert_agree()
    (project.root / "new").rename(project.root / "pkg/moved")
    project.write({"pkg/moved/deep/d.py": "", "a.py": None})
    recorders.assert_agree()
    project.write({"pkg/moved/deep/d.py": "later\n"})

    assert set(recorders.assert_agree()) == {
        ".gitignore",
        "empty/new.py",
        "pkg/b.py",
        *(f"pkg/moved/deep/{it}.py" for it in "cd"),
    }
    assert recorders.scans == scans
    assert "build" not in recorders.change_detector.watch._folders.values()


def test_a_worktree_is_not_watched_and_comes_back_as_a_plain_folder(project, recorders):
    project.commit({"a.py": "1\n"})
    recorders.wait_until_incremental()
    project.git("worktree", "add", "trees/side")
    assert set(recorders.wait_until_incremental()) == {"a.py"}
    assert "trees/side" not in recorders.change_detector.watch._folders.values()

    project.write({"trees/side/.git": None})
    assert set(recorders.assert_agree()) == {"a.py", "trees/side/a.py"}


def test_tracking_attributes_and_settings_in_the_environment_decide_at_once(project, recorders, monkeypatch):
    project.commit({"a.py": "1\n", "vault/db.yml": "1\n"})

    def skipped_after(action, *args):
        recorders.wait_until_incremental()
        action(*args)
        return set(recorders.assert_agree(skipped=True))

    assert skipped_after(project.write, {"prod.env": "A=1"}) == {"prod.env"}
    assert skipped_after(project.git, "add", "prod.env") == set()
    assert skipped_after(project.git, "rm", "--cached", "prod.env") == {"prod.env"}
    assert skipped_after(project.write, {"prod.env": None, ".gitattributes": "*.yml filter=git-crypt"}) == {
        "vault/db.yml"
    }
    assert skipped_after(project.write, {".gitattributes": ""}) == set()
    (project.home / "rules").write_text(".gitattributes\n")
    assert skipped_after(monkeypatch.setenv, "GIT_CONFIG_PARAMETERS", "'core.excludesFile=~/rules'") == {
        ".gitattributes"
    }


@pytest.mark.parametrize("file", [".config/git/ignore", "named-ignore"])
def test_a_change_to_the_users_ignore_rules_is_seen(project, recorders, file):
    if file == "named-ignore":
        project.git("config", "--global", "core.excludesFile", "~/named-ignore")
    rules = project.home / file
    rules.parent.mkdir(parents=True, exist_ok=True)
    rules.write_text("hidden/\n")
    project.commit({"a.py": "", "hidden/b.py": ""})
    recorders.wait_until_incremental()

    rules.write_text("")

    assert "hidden/b.py" in recorders.assert_agree()


def test_an_overflow_of_the_kernels_queue(project, recorders):
    project.write({"a": "", "b": "", "last": ""})
    recorders.wait_until_incremental()
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for n in range(min(int(limit.read()), 100_000) + 1):
            os.utime(project.root / "ab"[n % 2])
    project.write({"last": "dropped", "new/file": ""})

    assert "new/file" in recorders.assert_agree()


@contextmanager
def too_few_watches(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(inotify.INotify, "add_watch", refuse)
    yield "max_user_watches"


@contextmanager
def a_network_file_system(monkeypatch):
    monkeypatch.setattr(inotify, "_LOCAL", frozenset())
    yield "does not report every write"


@pytest.mark.parametrize("failure", [too_few_watches, a_network_file_system])
def test_it_scans_when_inotify_is_unreliable(project, recorders, monkeypatch, failure):
    project.write({"a": "1"})
    with failure(monkeypatch) as reason:
        recorders.assert_agree()
        project.write({"a": "2", "new/b": ""})

        assert "new/b" in recorders.assert_agree()
    assert reason in recorders.change_detector.why_scanning


def test_writes_through_a_hard_link(project, recorders):
    project.write({"inner": "1", "outer": "1", ".gitignore": "*.tmp\n"})
    os.link(project.root / "outer", project.base / "elsewhere")
    before = recorders.wait_until_incremental()

    (project.base / "elsewhere").write_text("2")
    assert recorders.assert_agree()["outer"] != before["outer"]
    time.sleep(0.06)
    recorders.wait_until_incremental()
    os.link(project.root / "inner", project.root / "inner.tmp")
    project.write({"inner.tmp": "2"})
    assert recorders.assert_agree()["inner"] != before["inner"]


def test_a_recheck_finds_a_write_to_a_mapped_file(project, recorders, monkeypatch):
    monkeypatch.setattr(inotify_detector, "_RECHECK_BATCH", 10)
    project.write({"a": "1"})
    with (project.root / "a").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        time.sleep(0.06)
        before = recorders.wait_until_incremental()
        mapped[:] = b"2"

        assert recorders.assert_agree() != before


def test_a_damaged_stat_cache_only_costs_a_scan(project, recorders):
    project.write({"a": "1"})
    recorders.assert_agree()
    file = recorders.locations[1].store / stat_cache.FILE_NAME
    file.write_bytes(file.read_bytes()[:-9])
    project.write({"a": "2"})

    recorders.assert_agree()
    assert stat_cache.load(file.parent).step == 2
