"""Git history as steps."""

import pytest

from tests.samples import PARSE_RATE, WRAP
from tests.sandbox import files_in


def subjects(project, *args, **options):
    store = project.json("replay", *args, **options)["store"]
    return [step["subject"] for step in project.json("--store", store, "log")["steps"]]


@pytest.fixture
def history(project):
    for subject, text in (("one", PARSE_RATE), ("two", WRAP), ("three", PARSE_RATE), ("empty", PARSE_RATE)):
        project.commit({"a.py": text}, subject)
    return project


def test_each_commit_is_a_step_and_the_printed_commands_work(history):
    before = files_in(history.root)
    assert "Replayed 4 commits" in history.text("replay")
    replay = history.json("replay")
    steps = history.json("--store", replay["store"], "log")["steps"]
    assert [it["head"] for it in steps] == history.git("rev-list", "--reverse", "HEAD").stdout.decode().split()
    assert [it["cause"] for it in steps] == ["baseline", "replay", "replay", "replay"]
    assert replay["findings"]
    for command in (*replay["commands"], *filter(None, (it["command"] for it in replay["findings"]))):
        assert history.follow(command).stdout
    assert files_in(history.root) == before


def test_a_range_and_max_choose_the_commits_and_replace_the_last_replay(history):
    assert subjects(history, "HEAD~3..HEAD~") == ["two", "three"]
    assert subjects(history, "--max", 1) == ["empty"]
    assert subjects(history, "--max", 0) == subjects(history, "--max", 2**32 + 1) == ["one", "two", "three", "empty"]


def test_only_first_parents_are_followed(project):
    project.commit({"a": "a"}, "one")
    project.git("checkout", "-b", "side")
    project.commit({"a": None, "a/b": "b"}, "side")
    project.git("checkout", "main")
    project.git("merge", "--no-ff", "-m", "merge", "side")
    assert subjects(project, "--store", "../replayed") == ["one", "merge"]
    assert project.text("--store", "../replayed", "show", "--step", 2, "a/b") == "b"


@pytest.mark.parametrize(("option", "expected"), [("--bare", 4), ("--depth=2", 2)])
def test_bare_and_shallow_clones_are_replayed(history, option, expected):
    history.git("clone", option, history.root.as_uri(), "../clone")
    assert len(subjects(history, cwd="../clone")) == expected


def test_what_a_partial_clone_lacks_is_skipped_and_not_fetched(project):
    project.commit({"big": "x" * 5000, "a": "a"})
    project.commit({"big": None})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "--filter=blob:limit=1k", project.root.as_uri(), "../clone")
    before = files_in(project.base / "clone")
    assert project.json("replay", cwd="../clone")["skipped"] == [{"path": "big", "reason": "missing from this clone"}]
    assert files_in(project.base / "clone") == before


def test_a_sha256_repository_is_replayed_and_snapshotted(project):
    project.git("init", "--object-format=sha256")
    project.commit({"a": "1"}, "one")
    project.commit({"a": "2"}, "two")
    assert subjects(project) == ["one", "two"]
    project.step()
    assert len(project.json("log")["steps"][0]["head"]) == 64


def test_secrets_and_large_files_are_not_copied(project):
    project.ctl("config", "set", "limits.file_size", "20B")
    project.commit({".env": "hunter2", "big": "hunter2" * 9, "a": "a"})
    project.commit({".env": None, "big": None})
    replay = project.json("replay")
    assert [it["path"] for it in replay["skipped"]] == [".env", "big"]
    objects = project.git("-C", f"{replay['store']}/shadow.git", "cat-file", "--batch-all-objects", "--batch")
    assert b"hunter2" not in objects.stdout


def test_live_steps_and_replayed_ones_never_mix(history):
    history.step({"live": "x"})
    before = history.json("log")
    replayed = history.json("replay")["store"]
    assert "live steps" in history.error("replay", "--store", history.store)
    assert history.json("log") == before
    for command in (["snapshot"], ["restore", "--step", 1]):
        assert "holds a replay" in history.error("--store", replayed, *command)
    assert "no `now`" in history.error("--store", replayed, "diff", "now")


def test_what_cannot_be_replayed_is_explained(project):
    assert "not in a git repository" in project.error("replay")
    project.git("init")
    assert "no commit" in project.error("replay")
    project.commit({"a": "a"})
    assert "no commit" in project.error("replay", "HEAD..HEAD")
    assert "nonesuch" in project.error("replay", "nonesuch")
