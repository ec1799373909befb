"""Compare the size of a shadow repository after `store gc` with that of a copy after `git gc`.

python benchmarks/store_size.py CLONE [--max 500]

The clone's commits are checked out one by one and snapshotted, and also replayed.
"""

import argparse
import os
import shutil
import tempfile
import time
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--max", type=int, default=500, help="the number of commits")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, clone = Path(name).resolve(), args.clone.resolve()
        os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, XDG_CONFIG_HOME=name)
        snapshot_commits(clone, args.max, scratch / "work", scratch / "live")
        compare("snapshots", scratch / "live")
        driftctl("replay", "--max", args.max, "-C", clone, "--store", scratch / "replay")
        compare("replay", scratch / "replay")


if __name__ == "__main__":
    main()
