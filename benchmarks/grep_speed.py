"""Compare the CPU time of `grep` with that of `git log -G` on the shadow repository.

python benchmarks/grep_speed.py CLONE [PATTERN...] [--steps 5000]

It searches a replay of the clone's last 500 commits, and a history like that of `long_history.py`.
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from long_history import record_steps
from plumbing import SCRIPT, driftctl


def cpu_seconds(command: list[str | Path]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(title: str, command: list[str | Path], peer: list[str | Path]) -> None:
    runs = [(cpu_seconds(command), cpu_seconds(peer)) for _ in range(7)]
    ours, theirs = (median(column) * 1000 for column in zip(*runs, strict=True))
    print(f"{title}: {ours:.0f} ms against {theirs:.0f} ms; ratio {median(a / b for a, b in runs):.2f}", flush=True)


def compare_grep(title: str, store: Path, pattern: str) -> None:
    peer: list[str | Path] = ["git", "--git-dir", store / "shadow.git", "log", "--oneline", "-G", pattern]
    compare(f"grep {pattern!r} in {title}", [SCRIPT, "grep", pattern, "--store", store], peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("patterns", nargs="*", default=["send_file", "def [a-z_]+_handler", "[sS]end.?[fF]ile"])
    parser.add_argument("--steps", type=int, default=5000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRIFTCTL_HOME"] = f"{scratch}/stores"
        driftctl("replay", "--max", 500, "-C", args.clone, "--store", replay := Path(scratch, "replay"))
        for pattern in args.patterns:
            compare_grep("the replay", replay, pattern)
        record_steps(long := Path(scratch, "long"), args.steps)
        compare_grep("the long history", Path(driftctl("store", "path", "-C", long)["path"]), "42$")


if __name__ == "__main__":
    main()
