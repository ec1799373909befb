"""Time `drift tree` on 1,000 steps against 100, as whole processes with the indexes already built.

python benchmarks/tree_speed.py CLONE [--goal TEXT]
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from plumbing import driftctl, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--goal", default="Handle errors in requests and report them to the user")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stores = [Path(scratch, str(steps)) for steps in (100, 1000)]
        for store in stores:
            driftctl("replay", "-C", args.clone, "--max", store.name, "--store", store)
            driftctl("goal", "set", "--store", store, args.goal)
            driftctl("drift", "tree", "--store", store)
        runs = [[timed("drift", "tree", "--all", "--store", store) for store in stores] for _ in range(7)]
    short, long = (median(column) for column in zip(*runs, strict=True))
    print(f"100 steps {short:.2f} s, 1,000 steps {long:.2f} s; ratio {long / short:.1f}")


if __name__ == "__main__":
    main()
