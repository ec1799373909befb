"""Time and memory of `driftctl replay` on a whole history, beside tree-sitter alone on its blobs of one language.

python benchmarks/replay.py CLONE [--suffix py] [--rounds 3]
"""

import argparse
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from plumbing import driftctl, git, parser_for

from driftctl.source.languages import language_of


def parse_seconds(clone: Path, suffix: str) -> tuple[int, float]:
    """Each distinct blob is parsed once, and only the parsing is timed."""
    language = language_of(f"x.{suffix}", b"")
    assert language, f"No grammar reads .{suffix}"
    parser = parser_for(language)
    rows = git(clone, "log", "--first-parent", "-m", "--raw", "--no-abbrev", "--no-renames", "--format=").splitlines()
    blobs = {row.split()[3] for row in rows if row.endswith(f".{suffix}".encode())} - {b"0" * 40}
    output = git(clone, "cat-file", "--batch", stdin=b"\n".join(blobs))
    seconds, at = 0.0, 0
    while at < len(output):
        header = output[at : (at := output.index(b"\n", at) + 1)].split()
        if len(header) == 3:
            content = output[at : (at := at + int(header[2]) + 1) - 1]
            start = time.perf_counter()
            parser.parse(content)
            seconds += time.perf_counter() - start
    return len(blobs), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--suffix", default="py")
    parser.add_argument("--rounds", type=int, default=3, help="The median counts.")
    args = parser.parse_args()
    replays, parses = [], []
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as store:
            start = time.perf_counter()
            result = driftctl("replay", "--max", 0, "-C", args.clone, "--store", store)
            replays.append(time.perf_counter() - start)
        if not parses:  # Later children would start out as large as this process has become.
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        count, parsing = parse_seconds(args.clone, args.suffix)
        parses.append(parsing)
        print(f"replay {replays[-1]:.1f} s, parsing {parsing:.1f} s")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds, parsing = median(replays), median(parses)
    alarms = [it for it in result["findings"] if it["severity"] != "note"]
    print(dict(Counter(it["kind"] for it in alarms)))
    print(f"warnings or errors on {len({it['step'] for it in alarms})} of {result['steps']} commits")
    print(
        f"replay {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {peak / 1e6:.0f} MB in one process"
    )
    print(f"parsing {count} blobs {parsing:.1f} s; ratio {seconds / parsing:.1f}")


if __name__ == "__main__":
    main()
