"""Measure the time and memory of `driftctl replay` on a whole history, against tree-sitter alone on one language.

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
    """Parse each distinct blob once. Return the number of blobs and the time spent in the parser."""
    language = language_of(f"x.{suffix}", b"")
    assert language, f"No grammar reads .{suffix}"
    parser = parser_for(language)
    rows = git(clone, "log", "--first-parent", "-m", "--raw", "--no-abbrev", "--no-renames", "--format=").splitlines()
    blobs = {row.split()[3] for row in rows if row.endswith(f".{suffix}".encode())} - {b"0" * 40}
    output = git(clone, "cat-file", "--batch", stdin=b"\n".join(blobs))
    seconds, offset = 0.0, 0
    while offset < len(output):
        header = output[offset : (offset := output.index(b"\n", offset) + 1)].split()
        if len(header) == 3:
            content = output[offset : (offset := offset + int(header[2]) + 1) - 1]
            start = time.perf_counter()
            parser.parse(content)
            seconds += time.perf_counter() - start
    return len(blobs), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--suffix", default="py")
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    args = parser.parse_args()
    replays, parses = [], []
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as store:
            start = time.perf_counter()
            result = driftctl("replay", "--max", 0, "-C", args.clone, "--store", store)
            replays.append(time.perf_counter() - start)
        if not parses:  # Parsing grows this process, which would inflate the peak memory of later children.
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        count, parsing = parse_seconds(args.clone, args.suffix)
        parses.append(parsing)
        print(f"replay {replays[-1]:.1f} s, parsing {parsing:.1f} s")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds, parsing = median(replays), median(parses)
    above_note = [it for it in result["findings"] if it["severity"] != "note"]
    print(dict(Counter(it["kind"] for it in above_note)))
    print(f"warnings or errors on {len({it['step'] for it in above_note})} of {result['steps']} commits")
    print(
        f"replay {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {peak / 1e6:.0f} MB in one process"
    )
    print(f"parsing {count} blobs {parsing:.1f} s; ratio {seconds / parsing:.1f}")


if __name__ == "__main__":
    main()
