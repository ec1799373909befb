"""Count the shell commands that are taken as checks in recorded runs, and print a sample of each outcome to read.

python benchmarks/checks.py TRANSCRIPT... [--sample 20]
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.test_commands import judge_tests, recognize_tests
from driftctl.toolcalls.tool_input import command_of
from driftctl.transcripts.read_runs import read_runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path, nargs="+")
    parser.add_argument("--sample", type=int, default=0)
    options = parser.parse_args()
    calls = {call.id: call for file in options.transcripts for run in read_runs(file) for call in run.calls}
    by_outcome = defaultdict(list)
    for _, call in sorted(calls.items()):
        if (command := command_of(call.tool, call.input)) and not (call.cancelled or call.in_background):
            check = recognize_tests(parse(command), (), call.result)
            other = "read-only" if is_read_only(call) else "no check"
            outcome = judge_tests(check, call.exit_status, call.result)[0] if check else other
            by_outcome[outcome].append((command, call.result))
    for outcome, found in sorted(by_outcome.items()):
        print(f"{outcome}: {len(found):,}")
        size = 0 if outcome == "read-only" else min(options.sample, len(found))
        for command, output in random.Random(0).sample(found, size):
            print(f"  {command[:130]!r} -> {output[-130:]!r}")


if __name__ == "__main__":
    main()
