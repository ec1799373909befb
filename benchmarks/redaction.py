"""Count the prompts and calls of recorded runs that redaction changes, and time it on hostile text of two sizes.

python benchmarks/redaction.py DATA... [--sample 10]

Each DATA is a file, or a folder of transcripts.
"""

import argparse
import random
import timeit
from pathlib import Path

from guard_rules import files_in

from driftctl.text.decoding import printable
from driftctl.text.redaction import MASK, redact
from driftctl.toolcalls.tool_input import input_text
from driftctl.transcripts.read_runs import read_runs

HOSTILE = ("password", "token is ", "setx ", 'mysql "', "echo |", "://:", "sk-", "-u", "@tcp(", "a1", "-----BEGIN ")


def print_changes(name: str, texts: set[str], sample: int) -> None:
    changed = sorted(masked for text in texts if (masked := redact(text)) != text)
    print(f"{name}: {len(changed):,} of {len(texts):,} changed")
    for text in random.Random(0).sample(changed, min(sample, len(changed))):
        before, _, after = text.partition(MASK)
        print("   ", printable(f"{before[-50:]}{MASK}{after[:20]}"))


def seconds(text: str) -> float:
    return min(timeit.repeat(lambda: redact(text), number=1, repeat=3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--sample", type=int, default=10)
    options = parser.parse_args()
    runs = [run for data in options.data for file in files_in(data) for run in read_runs(file)]
    print_changes("Prompts", {run.request for run in runs if run.request}, options.sample)
    print_changes("Calls", {input_text(it.tool, it.input) for run in runs for it in run.calls}, options.sample)
    for piece in HOSTILE:
        print(f"10 times as much {piece!r} takes {seconds(piece * 10_000) / seconds(piece * 1000):.1f} times as long")


if __name__ == "__main__":
    main()
