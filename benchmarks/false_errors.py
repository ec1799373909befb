"""List the errors and `code-elided` findings on real commits. The reader must judge which of them are false.

python benchmarks/false_errors.py CLONE [--commits 1000] [--branches]

Each commit that is not a merge is compared with its parent, as the pre-commit hook would have seen it. With
--branches the commits of every branch and pull request count, except those that only hold an agent's transcripts.
"""

import argparse
import os
import tempfile
from pathlib import Path

from plumbing import driftctl, git, make_history


def linear_history(clone: Path, target: Path, count: int, revisions: list[str]) -> dict[str, str]:
    """Write a branch on which each real commit follows a copy of its parent. Return the real id of each copy."""
    options = ("--topo-order", "--min-parents=1", "--no-merges", f"-{count}", "--reverse", "--format=%H %T %P")
    rows = [line.split() for line in git(clone, "log", *options, *revisions).decode().splitlines()]
    make_history(target, clone, [{}])
    real: dict[str, str] = {}
    tip: list[str] = []
    last = None
    for commit, tree, parent in rows:
        for content in [tree] if parent == last else [f"{parent}^{{tree}}", tree]:
            tip = ["-p", git(target, "commit-tree", content, *tip, "-m", "step").decode().strip()]
        real[tip[1]] = last = commit
    git(target, "update-ref", "HEAD", tip[1])
    return real


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--branches", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRIFTCTL_HOME"] = scratch
        history, store = Path(scratch, "history"), Path(scratch, "store")
        revisions = ["--exclude=*/entire/*", "--all"] if args.branches else ["HEAD"]
        real = linear_history(args.clone, history, args.commits, revisions)
        findings = driftctl("replay", "-C", history, "--max", 0, "--store", store)["findings"]
        commits = {step["step"]: real.get(step["head"]) for step in driftctl("log", "--store", store)["steps"]}
    errors = [it for it in findings if it["severity"] == "error" and commits[it["step"]]]
    elided = [it for it in findings if it["kind"] == "code-elided" and commits[it["step"]]]
    for finding in (*errors, *elided):
        print(commits[finding["step"]][:10], finding["kind"], finding["message"])
    blocked, warned = (len({it["step"] for it in found}) for found in (errors, elided))
    print(f"of {len(real):,} commits, {blocked} have an error and {warned} have code-elided")


if __name__ == "__main__":
    main()
