"""Measure how well goal distance separates a commit's own changes from another's, with its subject as the goal.

python benchmarks/goal_distance.py CLONE... [--cases 50]

Each file of the two commits becomes one step, in random order. The AUC is the probability that a step of the other
(foreign) commit is farther from the goal than one of its own. The baseline ranks by the goal's words in file names.
"""

import argparse
import random
import re
import tempfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from plumbing import driftctl, file_changes, git, make_history

from driftctl.text.words import content_words

CHORE_FILE = re.compile(r"(?i)change(s|log)|history|lock|\.(sum|snap|svg|png|pem|key)$|requirements|vendor/|\.env")
CHORE_SUBJECT = re.compile(r"(?i)bump|release|merge|pre-commit\.ci|^v?\d")


class Case(NamedTuple):
    commit: str
    goal: str
    own: set[str]
    files: list[tuple[str, str, str]]


def make_cases(clone: Path) -> Iterator[Case]:
    """Yield commits of 2 to 8 files whose subject shares two words with their diff, each mixed with a later commit."""
    rows = git(clone, "log", "--no-merges", "--min-parents=1", "-1200", "--format=%H %s").decode().splitlines()
    log = [row.partition(" ")[::2] for row in rows]
    rng = random.Random(7)
    for position in rng.sample(range(40, len(log)), len(log) - 40):
        (commit, goal), (other, subject) = log[position], log[position - rng.randint(3, 40)]
        if CHORE_SUBJECT.search(goal) or CHORE_SUBJECT.search(subject) or len(content_words(goal)) < 3:
            continue
        own, foreign = (
            [it for it in file_changes(clone, at) if not CHORE_FILE.search(it[0])] for at in (commit, other)
        )
        paths = {path for path, _, _ in own}
        if 2 <= len(own) <= 8 and 1 <= len(foreign) <= 8 and paths.isdisjoint(path for path, _, _ in foreign):
            lines = git(clone, "diff", "-U0", f"{commit}^", commit, "--", *paths).decode(errors="replace").splitlines()
            changed = content_words(" ".join(line for line in lines if line.startswith(("+", "-"))))
            if len(content_words(goal).keys() & changed.keys()) >= 2:
                yield Case(commit, goal, paths, rng.sample(own + foreign, len(own + foreign)))


def auc(distances: Mapping[str, int], own: set[str]) -> float:
    pairs = [(distances[near], distances[far]) for near in own for far in distances.keys() - own]
    return mean((near < far) + (near == far) / 2 for near, far in pairs)


def score(clone: Path, case: Case) -> tuple[float, float, float, float]:
    """Return driftctl's AUC, the baseline's AUC, and the shares of own and of foreign steps that are off goal."""
    with tempfile.TemporaryDirectory() as scratch:
        history, store = Path(scratch, "history"), ("--store", Path(scratch, "store"))
        before = {path: old for path, old, _ in case.files}
        make_history(history, clone, [before, *({path: new} for path, _, new in case.files)], base=f"{case.commit}^")
        driftctl("replay", "-C", history, *store)
        driftctl("goal", "set", *store, "--", case.goal)
        steps = dict(zip(before, driftctl("drift", "tree", "--all", *store)["steps"][1:], strict=True))
    by_name = {path: -len(content_words(case.goal).keys() & content_words(path).keys()) for path in steps}
    own_off_goal, foreign_off_goal = (
        mean(steps[it]["off_goal"] for it in paths) for paths in (case.own, steps.keys() - case.own)
    )
    return (
        auc({path: step["distance"] for path, step in steps.items()}, case.own),
        auc(by_name, case.own),
        own_off_goal,
        foreign_off_goal,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--cases", type=int, default=50, help="for each clone")
    args = parser.parse_args()
    scores = [score(clone, case) for clone in args.clones for case in islice(make_cases(clone), args.cases)]
    ours, baseline, own_off_goal, foreign_off_goal = (mean(column) for column in zip(*scores, strict=True))
    print(f"AUC {ours:.3f} over {len(scores)} cases; file names alone {baseline:.3f}")
    print(f"called off goal: {own_off_goal:.1%} of own changes, {foreign_off_goal:.1%} of foreign ones")


if __name__ == "__main__":
    main()
