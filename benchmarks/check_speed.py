"""Time `check` of a five-file commit against a cold `snapshot` of a one-file edit.

python benchmarks/check_speed.py FOLDER

FOLDER is a Python project, such as an installed Django. It is copied, and given a history of 200 commits.
Times are of whole processes, with the indexes already built.
"""

import argparse
import os
import random
import shutil
import tempfile
from pathlib import Path
from statistics import median

from plumbing import driftctl, git, timed

FUNCTION = """

def probe_{0}(rows, limit={0}):
    kept = [row for row in rows if len(row) < limit]
    if not kept:
        raise ValueError("nothing under " + str(limit))
    return kept
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRIFTCTL_HOME"] = f"{scratch}/stores"
        root = Path(scratch, "project")
        shutil.copytree(args.folder, root, ignore=shutil.ignore_patterns(".git", "__pycache__"))
        files = sorted(path for path in root.rglob("*.py") if path.stat().st_size > 2000)

        def edit(count: int) -> None:
            for file in rng.sample(files, count):
                file.write_text(file.read_text() + FUNCTION.format(rng.randrange(10**6)))

        git(root, "init")
        for _ in range(201):
            git(root, "add", "-A")
            git(root, "commit", "-m", "work")
            edit(1)
        git(root, "add", "-A")
        first = timed("check", "-C", root)
        driftctl("snapshot", "-C", root)
        driftctl("drift", "-C", root)
        checks, snapshots = [], []
        for _ in range(15):
            git(root, "commit", "-am", "work")
            edit(5)
            git(root, "add", "-A")
            checks.append(timed("check", "-C", root))
            driftctl("snapshot", "-C", root)
            edit(1)
            snapshots.append(timed("snapshot", "-C", root))
        print(f"{git(root, 'ls-files').count(10):,} files; the first check, with no index, took {first:.1f} s")
    ratio = median(check / snapshot for check, snapshot in zip(checks, snapshots, strict=True))
    print(f"check {median(checks) * 1000:.0f} ms, snapshot {median(snapshots) * 1000:.0f} ms; ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
