"""Compare the size of a shadow repository after `store gc` with that of a copy after `git gc`.

python benchmarks/store_size.py [CLONE] [--max 500]

The clone's commits are checked out one by one and snapshotted, and also replayed. Without a clone, a SQLite file of
7 MB is changed in 20 steps, each followed by `store gc --auto`, as the daemon would run it.
"""

import argparse
import os
import random
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from plumbing import driftctl, git

from driftctl.config.settings import Settings
from driftctl.project.open import open_project
from driftctl.record.snapshot import SnapshotOptions, capture
from driftctl.storage.layout import SHADOW, size_of
from driftctl.storage.location import Location, OpenMode


def snapshot_commits(clone: Path, count: int, work: Path, store: Path) -> None:
    git(work.parent, "clone", "-q", "--shared", "--no-checkout", clone, work)
    commits = git(clone, "rev-list", "--first-parent", "--reverse", f"--max-count={count}", "HEAD").decode().split()
    with open_project(Location(work, store, store_named=True), OpenMode.CREATE, settings=Settings()) as project:
        for commit in commits:
            git(work, "checkout", "-q", "--detach", commit)
            with project.locked():
                capture(project, SnapshotOptions())


def compare(name: str, store: Path) -> None:
    peer = shutil.copytree(store / SHADOW, store.with_suffix(".git"))
    before, start = size_of(peer), time.perf_counter()
    git(peer, "gc", "--quiet", "--prune=now")
    middle = time.perf_counter()
    steps = driftctl("store", "gc", "--store", store)["kept_steps"]
    seconds = time.perf_counter() - middle
    ours, theirs = size_of(store / SHADOW), size_of(peer)
    print(
        f"{name}: {steps} steps, {before / 1e6:.1f} MB; store gc {ours / 1e6:.2f} MB in {seconds:.1f} s; "
        f"git gc {theirs / 1e6:.2f} MB in {middle - start:.1f} s; ratio {ours / theirs:.2f}"
    )


def change_database(work: Path, store: Path) -> None:
    rng, options, sizes, packings = random.Random(1), ("-C", work, "--store", store), [], 0
    work.mkdir()
    git(work.parent, "init", "-q", "--bare", peer := work.with_suffix(".git"))
    with closing(sqlite3.connect(work / "db.sqlite3", isolation_level=None)) as db:
        db.execute("CREATE TABLE notes (text)")
        db.executemany("INSERT INTO notes VALUES (?)", [(rng.randbytes(50_000).hex(),) for _ in range(70)])
        for _ in range(20):
            db.execute("INSERT INTO notes VALUES (?)", (rng.randbytes(500).hex(),))
            driftctl("snapshot", *options)
            sizes.append(size_of(store / SHADOW))
            packings += driftctl("store", "gc", "--auto", *options)["ran"]
            for command in (("add", "-A"), ("commit", "-qm", "step")):
                git(work, "--git-dir", peer, "--work-tree", work, *command)
    git(peer, "gc", "--auto", "--quiet")
    print(
        f"SQLite: packed {packings} times; at most {max(sizes) / 1e6:.1f} MB, {size_of(store / SHADOW) / 1e6:.1f} MB "
        f"at the end; git with gc --auto {size_of(peer) / 1e6:.1f} MB"
    )
    compare("then by hand", store)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, nargs="?")
    parser.add_argument("--max", type=int, default=500, help="the number of commits")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, XDG_CONFIG_HOME=name)
        if not args.clone:
            change_database(scratch / "work", scratch / "live")
            return
        clone = args.clone.resolve()
        snapshot_commits(clone, args.max, scratch / "work", scratch / "live")
        compare("snapshots", scratch / "live")
        driftctl("replay", "--max", args.max, "-C", clone, "--store", scratch / "replay")
        compare("replay", scratch / "replay")


if __name__ == "__main__":
    main()
