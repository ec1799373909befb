"""Compare `blame` with `git blame --first-parent -w -M -C` on a replay of a clone's history.

python benchmarks/blame_agreement.py CLONE [--commits 500] [--show N]

A line counts if either tool says that it was written after the first replayed commit.

The tools differ mostly in three ways. driftctl follows a short move, a change of quotes or a rewrapped statement. git
follows a copy whose original stays. And where several equal lines could be the old one, they choose differently.
"""

import argparse
import random
import re
import tempfile
from pathlib import Path

from plumbing import driftctl, git

from driftctl import DriftError, Project


def git_steps(clone: Path, path: str, commits: list[str]) -> list[int]:
    steps = {commit: step for step, commit in enumerate(commits, 1)}
    options = ("--first-parent", "-w", "-M", "-C", "--porcelain")
    output = git(clone, "blame", *options, f"{commits[0]}..{commits[-1]}", "--", path)
    return [steps.get(it.decode(), 1) for it in re.findall(rb"(?m)^([0-9a-f]{40}) \d+ \d+", output)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=500)
    parser.add_argument("--show", type=int, default=0, metavar="N", help="print a sample of the lines that differ")
    args = parser.parse_args()
    commits = git(args.clone, "rev-list", "--first-parent", "--reverse", f"-{args.commits}", "HEAD").decode().split()
    changed = git(args.clone, "diff", "--name-only", "-z", "--no-renames", "--diff-filter=AM", commits[0], "HEAD")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        driftctl("replay", "--max", args.commits, "-C", args.clone, "--store", store := Path(scratch, "store"))
        for path in filter(None, changed.decode().split("\0")):
            try:
                lines = Project(store=store).blame(path)
            except DriftError as error:
                print(f"skipped: {error}")
                continue
            pairs = zip(lines, git_steps(args.clone, path, commits), strict=True)
            rows += [(path, line, theirs) for line, theirs in pairs if (line.step, theirs) != (1, 1)]
    different = [(path, line, theirs) for path, line, theirs in rows if line.step != theirs]
    for path, line, theirs in random.Random(1).sample(different, min(args.show, len(different))):
        print(f"{path}:{line.line}: step {line.step}, git says {theirs}: {line.text.strip()[:80]}")
    print(f"{len(rows) - len(different):,} of {len(rows):,} lines agree: {1 - len(different) / len(rows):.1%}")


if __name__ == "__main__":
    main()
