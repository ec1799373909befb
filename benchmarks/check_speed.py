"""Time `check` of a five-file commit against a cold `snapshot` of a one-file edit.

python benchmarks/check_speed.py FOLDER

FOLDER is a Python project, such as an installed Django. It is copied, and given a history of 200 commits.
Times are CPU seconds of whole processes, with the indexes already built. Every other commit also renames a top-level
function or class in each of its files, so that the check has to resolve their imports.
"""

import argparse
import os
import random
import re
import shutil
import tempfile
from pathlib import Path
from statistics import median

from plumbing import SCRIPT, driftctl, git, run_with_cpu_time

DEFINITION = re.compile(r"^(?:def|class) \w+", re.MULTILINE)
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

        def edit(count: int, *, rename: bool = False) -> None:
            for file in rng.sample(files, count):
                text = DEFINITION.sub(r"\g<0>_renamed", file.read_text(), count=1) if rename else file.read_text()
                file.write_text(text + FUNCTION.format(rng.randrange(10**6)))

        def timed(command: str) -> float:
            done, seconds = run_with_cpu_time([SCRIPT, command], root)
            assert done.returncode in (0, 1), done.stderr
            return seconds

        git(root, "init")
        for _ in range(201):
            git(root, "add", "-A")
            git(root, "commit", "-m", "work")
            edit(1)
        git(root, "add", "-A")
        first = timed("check")
        driftctl("snapshot", "-C", root)
        driftctl("drift", "-C", root)
        checks, snapshots = [], []
        for number in range(16):
            git(root, "commit", "-am", "work")
            edit(5, rename=number % 2 == 1)
            git(root, "add", "-A")
            checks.append(timed("check"))
            driftctl("snapshot", "-C", root)
            edit(1)
            snapshots.append(timed("snapshot"))
        print(f"{git(root, 'ls-files').count(10):,} files; the first check, with no index, took {first:.1f} s")
    snapshot = median(snapshots)
    for name, check in (("additions", median(checks[::2])), ("renames", median(checks[1::2]))):
        print(f"{name}: check {check * 1000:.0f} ms, snapshot {snapshot * 1000:.0f} ms; ratio {check / snapshot:.2f}")


if __name__ == "__main__":
    main()
