"""Pruning and packing, and every command on a store with gaps."""

import json
import os
import subprocess

import pytest

from driftctl.maintenance import rewrite
from driftctl.storage.shadow.repack import Repacker
from tests.sandbox import DRIFTCTL, before_call

OLD = ("--at", "2020-01-01T10:00:00Z")


def function(name, factor):
    return f"def {name}(items):\n    total = sum(it.price * {factor} for it in items)\n    return round(total, 2)\n\n\n"


def keep(project, steps):
    project.ctl("config", "set", "retention.steps", steps)


def steps(project):
    return [it["step"] for it in project.json("log")["steps"]]


def count_up(project, numbers, *options):
    for n in numbers:
        project.step({"n": str(n)}, *options)


def gc(project, *options, **more):
    done = project.json("store", "gc", *options, env={"DRIFTCTL_DEBUG": "1"}, **more)
    assert project.shadow("fsck", "--strict", "--no-dangling") == b""
    return done


@pytest.fixture
def pruned_project(project):
    """Steps 3, 7, 8 and 9 are left."""
    project.step({"GOAL.md": "Total the prices\n", "a.py": function("one", 1)}, "--request", "Total the prices", *OLD)
    project.ctl("run", "--", "true")
    project.step({"a.py": function("one", 2)}, *OLD)
    project.step({"b.py": function("two", 3), "gone.txt": "soon gone\n"}, "-m", "good", *OLD)
    project.step({"gone.txt": None, "b.py": function("three", 4) + "x = 1\n"}, *OLD)
    project.step({"bad": "", "a.py": function("one", 5)}, *OLD)
    count_up(project, (6, 7), *OLD)
    project.step({"a.py": function("one", 8)}, *OLD)
    project.step({"b.py": None}, *OLD)
    keep(project, 2)
    assert gc(project)["pruned_steps"] == 5
    return project


def test_blame_and_grep_do_not_claim_to_know_pruned_steps(pruned_project):
    lines = pruned_project.json("blame", "a.py")["lines"]
    assert [(it["step"], it["prompt"]) for it in lines[:2]] == [(3, None), (8, 1)]
    assert "3  or earlier  1  def one" in pruned_project.text("blame", "a.py")
    done = pruned_project.ctl("--json", "grep", "soon gone")
    assert [(it["first_step"], it["last_step"]) for it in json.loads(done.stdout)["matches"]] == [(3, 3)]
    assert b"leaves out 5 pruned steps" in done.stderr


def test_every_command_works_across_gaps(pruned_project):
    assert [(it["step"], it["pruned_before"]) for it in pruned_project.json("log")["steps"]] == [
        (3, 2),
        (7, 3),
        (8, 0),
        (9, 0),
    ]
    assert "Steps 4 to 6 were pruned" in pruned_project.text("log")
    assert pruned_project.show("good", "gone.txt") == b"soon gone\n"
    assert "Step 6 was pruned, so step 7 is compared with step 3" in pruned_project.ctl("diff", 7).stderr.decode()
    assert "last existed at step 3" in pruned_project.error("show", "--step", 8, "gone.txt")
    events = pruned_project.json("trace", "one")["events"]
    assert [(it["step"], it["follows_pruned"]) for it in events] == [(3, True), (7, True), (8, False)]
    tree = {it["step"]: it for it in pruned_project.json("drift", "tree")["steps"]}
    assert (tree[7]["distance"], tree[7]["parent"]) == (None, 3)
    assert [(it["kind"], it["step"]) for it in pruned_project.findings(state=None)] == [("work-deleted", 9)]
    assert pruned_project.json("goal")["text"] == "Total the prices"
    assert "gone.txt" not in pruned_project.text("brief")
    assert "another goal" not in pruned_project.text("report", "-o", "-")
    assert pruned_project.json("status")["last_step"] == 9
    assert "4 to 7: all but 7 were pruned" in pruned_project.text("bisect", "--", "test", "!", "-e", "bad")
    pruned_project.ctl("undo", 8)
    assert pruned_project.read("a.py") == function("one", 5)
    assert pruned_project.json("restore", "--step", "good", "--function", "two")["step"] == 11
    assert pruned_project.json("restore", "--step", "good", "--delete")["step"] == 12


def test_a_pruned_step_is_named_as_pruned(pruned_project):
    for command in (
        *(("show", "--step", 5, "a.py"), ("restore", "--step", 1), ("diff", 2, 9), ("diff", "last~3")),
        *(("diff", "prompt", "last"), ("undo", 4), ("undo", 7), ("undo", 3), ("drift", "tree", "--patch", 5)),
    ):
        assert "pruned" in pruned_project.error(*command), command


def test_recent_labelled_and_green_steps_stay_with_a_restores_backup(project):
    project.ctl("config", "set", "checks.commands", "true")
    count_up(project, (1, 2), *OLD)
    project.ctl("run", "--", "true")
    count_up(project, (3, 4, 5), *OLD)
    assert project.json("restore", "--step", 1)["backup_step"] == 5
    count_up(project, (7, 8, 9))
    keep(project, 1)
    assert gc(project, "--dry-run")["pruned_steps"] == 3
    assert len(steps(project)) == 9
    gc(project)
    assert steps(project) == [2, 5, 6, 7, 8, 9]
    assert project.show("green", "n") == b"2"
    assert gc(project)["pruned_steps"] == 0


def test_retention_cannot_be_set_by_the_project(project):
    project.write({".driftctl.toml": "[retention]\nsteps = 1\n"})
    count_up(project, range(4), *OLD)
    assert gc(project)["pruned_steps"] == 0


def test_permissions_skips_and_the_umask_are_squashed(project):
    def snapshot(files, *options):
        project.write(files)
        project.ctl("snapshot", *OLD, *options)

    project.write({"private": "1", "later": "1", "usual": "1", "big": "1"})
    for name in ("private", "later"):
        (project.root / name).chmod(0o600 if name == "private" else 0o644)
    project.ctl("config", "set", "limits.file_size", "1KiB")
    project.ctl("snapshot", *OLD, prepare=lambda: os.umask(0o022))
    snapshot({"big": "x" * 2000}, "-m", "first")
    (project.root / "later").chmod(0o640)
    (project.root / "private").chmod(0o644)
    snapshot({"big": "2"})
    count_up(project, (4, 5), *OLD)
    keep(project, 1)
    gc(project)
    assert steps(project) == [2, 4, 5]
    assert b"stale" in project.ctl("show", "--step", 2, "big").stderr
    assert not project.ctl("show", "--step", 4, "big").stderr
    for step, expected in ((2, [0o600, 0o644, 0o644]), (4, [0o644, 0o640, 0o644])):
        project.write(dict.fromkeys(("private", "later", "usual")))
        project.ctl("restore", "--step", step, "private", "later", "usual", prepare=lambda: os.umask(0o077))
        assert [project.permissions(it) for it in ("private", "later", "usual")] == expected


def test_findings_keep_their_ids_or_go_and_none_is_invented(project):
    project.step({"a.py": function("one", 1), "b.py": function("other", 9) + "x = 1\n"}, *OLD)
    project.step({"a.py": function("one", 1) + function("added", 7)}, *OLD)
    project.step({"b.py": function("other", 9) + "x = 2\n"}, *OLD)
    project.step({"a.py": function("one", 2) + function("added", 7)}, *OLD)
    project.step({"a.py": function("one", 3) + function("added", 7), "b.py": function("other", 8) + "x = 2\n"}, *OLD)
    # Without step 1, the second of these would look like a reverted function and not a reverted file.
    project.step({"a.py": function("one", 2), "b.py": function("other", 9) + "x = 1\n"}, *OLD)
    before = {it["kind"]: it["id"] for it in project.findings() if it["step"] == 6}
    assert set(before) == {"function-reverted", "file-reverted", "work-deleted"}
    project.ctl("drift", "dismiss", before["function-reverted"])
    keep(project, 2)
    gc(project)
    for _ in ("as built by gc", "as rebuilt"):
        assert [(it["id"], it["state"]) for it in project.findings(state=None)] == [
            (before["function-reverted"], "dismissed")
        ]
        (project.store / "index.db").unlink()


def test_the_journal_is_pruned_and_spending_is_kept(project):
    project.step({"n": "1"}, "--request", "an ancient request", "--cost", 1, *OLD)
    project.step({"n": "2"}, "--cost", 1, *OLD)
    count_up(project, (3, 4), "--at", "2020-02-01T10:00:00Z")
    keep(project, 1)
    gc(project)
    assert [it["session"] for it in project.json("drift")["sessions"]] == [2]
    assert "Session 1 was pruned" in project.error("drift", "--session", 1)
    assert project.json("status")["cost_usd"] == 2


def test_gc_leaves_one_pack_whatever_git_is_set_to(project):
    count_up(project, range(3))
    project.shadow("gc")
    count_up(project, range(3, 6))
    objects = project.store / "shadow.git/objects"
    (objects / "pack/tmp_pack_left").write_text("")
    (project.home / ".gitconfig").write_text("[pack]\npackSizeLimit = nonsense\n[unclosed\n")
    project.ctl("store", "gc")
    (project.home / ".gitconfig").unlink()
    assert sorted(it.suffix for it in objects.rglob("*") if it.is_file()) == [".idx", ".pack"]
    assert not list(project.store.glob("workshop*"))
    assert [project.show(n + 1, "n") for n in range(6)] == [b"%d" % n for n in range(6)]


@pytest.mark.parametrize(
    ("owner", "name", "call"), [(rewrite._Draft, "analyze", 2), (Repacker, "pack", 1), (rewrite.time, "sleep", 1)]
)
def test_a_snapshot_during_gc_is_kept_even_if_it_needs_an_unreachable_object(project, owner, name, call):
    count_up(project, (1, 2))
    gc(project)
    project.ctl("config", "set", "retention.age", "0s")
    count_up(project, (3, 4, 5))
    keep(project, 1)

    def snapshot():
        project.write({"n": "1", "m": "3"})
        project.run(*DRIFTCTL, "snapshot", "-m", "meanwhile")

    def prepare():
        rewrite._MAX_SWEEP_TIME = 0
        before_call(owner, name, snapshot, call)()

    gc(project, prepare=prepare)
    assert [project.show("meanwhile", it) for it in "nm"] == [b"1", b"3"]
    assert steps(project) == [4, 5, 6]


def test_a_process_that_stays_open_goes_on_after_gc(project):
    count_up(project, (1, 2, 3, 4), *OLD)
    gc(project)
    keep(project, 1)
    script = """if True:
        import pathlib, subprocess, sys
        from driftctl.cli.invocation import Invocation
        from driftctl.record.snapshot import SnapshotOptions, take_snapshot
        with Invocation().project() as project:
            project.state(1)
            subprocess.run([*sys.argv[1:], "store", "gc"], check=True, capture_output=True)
            print(project.shadow.read(project.state(3).files["n"].blob).decode())
            pathlib.Path("n").write_text("1")
            print(take_snapshot(project, SnapshotOptions()).step)
    """
    assert project.run(DRIFTCTL[0], "-c", script, *DRIFTCTL).stdout == b"3\n5\n"
    assert project.show(5, "n") == b"1"
    project.shadow("fsck", "--strict")


def test_auto_does_only_what_is_due_and_gives_way(project):
    keep(project, 4)
    count_up(project, range(6), *OLD)
    assert not gc(project, "--auto")["ran"]
    count_up(project, (7,), *OLD)
    assert "store gc" in project.text("status")

    def meanwhile():
        done = subprocess.run(
            [*DRIFTCTL, "store", "gc", "--auto", "--json"], cwd=project.root, capture_output=True, check=True
        )
        assert not json.loads(done.stdout)["ran"]

    assert gc(project, "--auto", prepare=before_call(rewrite._Draft, "analyze", meanwhile))["pruned_steps"] == 2
    assert not gc(project, "--auto")["ran"]


def test_gc_deletes_nothing_from_a_damaged_store(project):
    count_up(project, (1, 2))
    gc(project)
    count_up(project, (3,))
    (index,) = (project.store / "shadow.git/objects/pack").glob("*.idx")
    index.unlink()
    assert "store verify" in project.error("store", "gc")
    project.ctl("store", "repair")
    assert project.show(1, "n") == b"1"


def test_a_replay_is_packed_and_never_pruned(project):
    for n in range(4):
        project.commit({"n": str(n)})
    keep(project, 1)
    project.ctl("config", "set", "retention.age", "0s")
    replay = project.json("replay")["store"]
    assert project.json("store", "gc", "--store", replay)["kept_steps"] == 4
