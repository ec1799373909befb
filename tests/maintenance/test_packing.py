import os
import random
from contextlib import closing

import pytest

from driftctl.maintenance import gc
from driftctl.storage import layout
from driftctl.storage.shadow import usage
from driftctl.storage.shadow.pack_writer import PackWriter


@pytest.fixture(autouse=True)
def small_threshold(monkeypatch):
    monkeypatch.setattr(gc, "_MIN_GROWTH", 250_000)


def packs_when_due(project):
    return project.json("store", "gc", "--auto")["ran"]


def test_versions_of_a_large_file_make_packing_due_and_become_deltas(project):
    block = random.Random(1).randbytes(100_000)
    ran = []
    for n in range(6):
        project.step({"db.sqlite3": block + b"%d" % n})
        ran.append(packs_when_due(project))

    assert ran == [False, False, True, False, False, True]
    assert usage.measure(project.store).total_bytes < 1.1 * len(block)
    assert project.show(2, "db.sqlite3") == block + b"1"


def test_packing_that_saves_nothing_is_not_due_again_until_the_store_has_grown_by_half(project):
    rng, ran = random.Random(1), []
    for n, size in enumerate((1_000_000, 0, 300_000, 300_000)):
        project.step({f"{n}.jpg": rng.randbytes(size)})
        ran.append(packs_when_due(project))

    assert ran == [True, False, False, True]


@pytest.mark.parametrize("options", [["--auto"], []])
def test_an_abandoned_temporary_pack_is_deleted_and_one_that_is_being_written_stays(project, options):
    project.step({"a.txt": "1\n"})
    folder = project.store / "shadow.git/objects/pack"
    with closing(PackWriter(folder)) as writer:
        live = set(folder.glob("tmp_*"))
        for name in ("tmp_pack_dead", "tmp_idx_dead"):
            (folder / name).write_bytes(b"PACK")
        assert "store gc" in project.text("status")
        project.ctl("store", "gc", *options)

        assert set(folder.glob("tmp_*")) == live
        writer.add("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", 3, b"")
        writer.finish()
    project.shadow("fsck", "--strict")


def test_a_new_pack_deletes_the_abandoned_ones(tmp_path):
    (tmp_path / "tmp_pack_dead").write_bytes(b"PACK")
    PackWriter(tmp_path).close()

    assert not list(tmp_path.iterdir())


def test_the_cached_size_follows_every_change(project, monkeypatch):
    monkeypatch.setattr(usage, "_MIN_CACHED_OBJECTS", 1)
    for n in range(3):
        project.step({f"{it}.txt": f"{n} {it}\n" for it in range(40)})
        for folder in project.store.glob("shadow.git/objects/??"):
            os.utime(folder, (n + 1, n + 1)) if folder.stat().st_mtime > 10 else None
        assert usage.store_size(project.store, usage.measure(project.store)) == layout.size_of(project.store)

    assert (project.store / "loose.cache").exists()
