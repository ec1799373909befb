"""Each limit at its default, and files of awkward shapes, under a cap on memory and CPU time."""

import os
import resource

import pytest

from benchmarks import hostile_files
from benchmarks.hostile_files import MIB, SAMPLES, SHAPES

DEBUG = {"DRIFTCTL_DEBUG": "1"}


def limit_resources():
    """Far less than it would take to read what is refused."""
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def sparse_file(path, size):
    path.touch()
    os.truncate(path, size)


def test_a_huge_file_is_skipped_unread_whatever_it_is_called(project):
    names = ("video.bin", "code.py", "GOAL.md", "PLAN.md")
    for name in names:
        sparse_file(project.root / name, 50 << 30)
    skipped = project.json("snapshot", prepare=limit_resources)["skipped"]
    assert {it["path"]: it["reason"] for it in skipped} == dict.fromkeys(names, "larger than limits.file_size")
    project.ctl("brief", prepare=limit_resources)


def test_a_first_snapshot_over_five_gibibytes_is_refused_before_any_is_stored(project):
    for n in range(520):
        sparse_file(project.root / f"part{n}", 10 * MIB)
    assert "limits.first_snapshot" in project.error("snapshot", prepare=limit_resources)
    assert not [it for it in (project.store / "shadow.git/objects").rglob("*") if it.is_file()]


def test_a_file_too_large_to_parse_is_stored_and_raises_nothing(project):
    code = "".join(f"def f{n}(x):\n    return x + {n}\n" for n in range(200_000))
    for content in (code, code.replace("def f7(", "def g7(")):
        project.write({"big.py": content})
        assert project.json("snapshot", prepare=limit_resources, env=DEBUG)["findings"] == []
    assert project.show(1, "big.py") == code.encode()


def test_the_root_of_the_file_system_is_refused(project):
    assert "too much to track" in project.error("snapshot", "--repo", "/", prepare=limit_resources)


@pytest.mark.parametrize("shape", ["one-line", "nested"])
def test_an_awkward_file_is_harmless_in_every_language(project, shape):
    project.step({"other": "1"})
    files = {name: SHAPES[shape](sample, 1) for name, sample in SAMPLES.items()}
    project.write(files)
    project.ctl("snapshot", prepare=hostile_files.set_limits, env=DEBUG)
    project.ctl("drift", prepare=hostile_files.set_limits, env=DEBUG)
    assert project.json("status")["degraded"] == []
    assert project.stored() == {"other", *files}


def test_deep_brackets_can_be_compared_reported_and_restored(project):
    hostile_files.run_commands(project, "nested", ["python.py", "GOAL.md"])


def test_brackets_far_deeper_are_not_parsed(project):
    project.step({"other": "1"})
    project.write({"deep.scala": "\n" * 3000 + "val x = " + "(" * 300_000 + ")" * 300_000})
    assert not project.json("snapshot", prepare=limit_resources, env=DEBUG)["pending"]
