"""Finding damage, and repairing it."""

import os
import random
import shutil

import pytest

from tests.sandbox import files_in

TEXT = "".join(f"line {n}\n" for n in range(200))


def loose(project, name):
    found = project.shadow("rev-parse", name).decode().strip()
    return project.store / "shadow.git/objects" / found[:2] / found[2:]


def corrupt(path, how):
    path.chmod(0o600)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    if how == "deleted":
        path.unlink()
    else:
        path.write_bytes({"empty": b"", "cut": content[: len(content) // 2], "flipped": content}[how])


def damage(project):
    return [(it["part"], it["steps"], it["paths"]) for it in project.json("store", "verify", status=1)["damage"]]


def assert_whole(project, last):
    assert project.json("store", "verify")["ok"]
    project.shadow("fsck", "--strict")
    assert project.step({"next": "1"})["step"] == last + 1


@pytest.fixture
def three(project):
    project.step({"d/a": "1", "same": TEXT}, "-m", "start")
    project.step({"d/a": "2"})
    project.step({"d/a": "3"})
    return project


@pytest.mark.parametrize("how", ["empty", "cut", "flipped", "deleted"])
def test_a_file_is_repaired_from_the_disk_under_any_name(three, how):
    corrupt(loose(three, "HEAD:same"), how)
    objects = files_in(three.store / "shadow.git")
    assert damage(three) == [("object", [1, 2, 3], ["same"])]
    assert files_in(three.store / "shadow.git") == objects
    three.write({"same": None, "elsewhere": TEXT})
    assert three.json("store", "repair")["healed"][0]["paths"] == ["same"]
    assert three.show(1, "same") == TEXT.encode()
    assert_whole(three, 3)


def test_an_old_version_is_repaired_from_git_and_the_rest_is_listed(project):
    project.commit({"a": "committed"})
    project.step()
    project.step({"a": "never committed", "b": "b"})
    project.step({"a": "now"})
    for path in [loose(project, name) for name in ("HEAD~2:a", "HEAD~:a")]:
        corrupt(path, "empty")
    done = project.json("store", "repair", status=1)
    assert [[it["steps"] for it in done[key]] for key in ("healed", "lost")] == [[[1]], [[2]]]
    assert project.show(1, "a") == b"committed"
    assert project.step({"a": "later"})["step"] == 4
    project.ctl("store", "gc")
    assert project.show(2, "b") == b"b"
    assert "a at step 2" in project.text("store", "verify", status=1)
    project.write({"found/again": "never committed"})
    project.ctl("store", "repair")
    assert_whole(project, 4)


@pytest.mark.parametrize("name", ["HEAD", "HEAD~", "HEAD~2", "HEAD~:d", "HEAD^{tree}"])
def test_folders_and_commits_are_made_again_from_the_index(three, name):
    corrupt(loose(three, name), "cut")
    assert damage(three)
    three.ctl("store", "repair")
    assert [three.show(n, "d/a") for n in ("start", 2, 3)] == [b"1", b"2", b"3"]
    assert_whole(three, 3)


@pytest.mark.parametrize(
    ("name", "lost", "last"), [("HEAD~", 2, 3), ("HEAD~:d", 2, 3), ("HEAD", 3, 4), ("HEAD:d", 3, 4)]
)
def test_without_the_index_a_lost_step_becomes_a_gap_and_keeps_its_number(three, name, lost, last):
    corrupt(loose(three, name), "empty")
    (three.store / "index.db").unlink()
    assert three.json("store", "repair", status=1)["lost_steps"] == [lost]
    assert "pruned" in three.error("show", "--step", lost, "d/a")
    assert three.show(1, "d/a") == b"1"
    assert_whole(three, last)


@pytest.mark.parametrize("has_index", [True, False])
@pytest.mark.parametrize("content", [None, "", "nonsense\n"])
def test_the_branch_is_found_again_and_nothing_starts_afresh_before(three, content, has_index):
    three.ctl("store", "gc")
    branch = three.store / "shadow.git/refs/heads/steps"
    branch.unlink() if content is None else branch.write_text(content)
    if not has_index:
        (three.store / "index.db").unlink()
    for command in (("snapshot",), ("store", "gc")):
        assert "branch of steps" in three.error(*command)
    assert damage(three) == [("branch", [], [])]
    three.ctl("store", "repair")
    assert three.show(1, "d/a") == b"1"
    assert_whole(three, 3)


@pytest.mark.parametrize("suffix", ["pack", "idx"])
@pytest.mark.parametrize("how", ["empty", "cut", "flipped", "deleted"])
def test_a_damaged_pack_is_salvaged(project, suffix, how):
    files = {f"f{n}": random.Random(n).randbytes(3000) for n in range(5)}
    project.step(files)
    project.step({"more": "1"})
    project.ctl("store", "gc")
    corrupt(next((project.store / "shadow.git/objects/pack").glob(f"*.{suffix}")), how)
    assert damage(project)
    project.ctl("store", "repair")
    assert {name: project.show(1, name) for name in files} == files
    assert_whole(project, 2)


@pytest.mark.parametrize("part", ["HEAD", "config", "refs", ""])
def test_the_repository_itself_is_repaired(project, part):
    project.step({"a": "1"})
    project.step({"b": "2"})
    path = project.store / "shadow.git" / part
    shutil.rmtree(path) if path.is_dir() else path.write_text("[nonsense")
    assert damage(project)[0][0] == "repository"
    project.ctl("store", "repair")
    assert project.show(1, "a") == b"1"
    assert_whole(project, 2)


@pytest.mark.parametrize("name", ["journal", "index"])
@pytest.mark.parametrize("how", ["header", "last page"])
def test_a_damaged_database_is_found_and_what_is_readable_is_kept(three, name, how):
    with (three.store / f"{name}.db").open("r+b") as file:
        file.seek(*((0,) if how == "header" else (-4096, os.SEEK_END)))
        file.write(b"\xff" * 4096)
    assert damage(three) == [(name, [], [])]
    three.ctl("store", "repair")
    assert (three.json("log")["steps"][0]["label"] is None) == ((name, how) == ("journal", "header"))
    assert_whole(three, 3)


@pytest.mark.parametrize("how", ["deleted", "empty"])
def test_a_missing_journal_is_damage_and_a_missing_index_is_not(three, how):
    corrupt(three.store / "journal.db", how)
    assert damage(three) == [("journal", [], [])]
    three.ctl("store", "repair")
    (three.store / "index.db").unlink()
    assert_whole(three, 3)


def test_repair_leaves_a_sound_store_alone(three):
    before = files_in(three.store / "shadow.git")
    assert three.text("store", "repair") == "Nothing is damaged.\n"
    assert files_in(three.store / "shadow.git") == before


def test_a_store_is_a_replay_by_its_steps_and_not_by_its_name(project):
    project.commit({"a": "1"})
    for command, name, is_replay in (("snapshot", "bug-replay", False), ("replay", "history", True)):
        named = ("--store", project.base / name, "--repo", project.root)
        project.ctl(command, *named)
        (project.base / name / "store.json").write_text("{")
        project.ctl("store", "repair", *named)
        assert project.json("status", *named)["replay"] is is_replay
