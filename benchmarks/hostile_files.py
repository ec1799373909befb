"""Measure the CPU time and memory that pathological files cost in every language, under a limit on both.

python -m benchmarks.hostile_files [SHAPE ...] [--only NAME]
"""

import argparse
import resource
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.sandbox import Sandbox

SAMPLES = {it.name: it.read_text() for it in sorted((Path(__file__).parents[1] / "fixtures/languages").iterdir())}
SAMPLES |= dict.fromkeys(("notes.txt", "GOAL.md", "PLAN.md", "style.css", "data.json"), "- [ ] An ordinary line\n")
MIB, DEPTH = 1 << 20, 10_000
MAX_MEMORY, MAX_CPU_SECONDS = 1536 * MIB, 30


def repeat_to_size(unit: str, size: int) -> str:
    return (unit * (size // len(unit) + 1))[:size]


SHAPES: dict[str, Callable[[str, int], str]] = {
    "one-line": lambda sample, n: repeat_to_size(f"call(x{n}, [1, 'two']); ", MIB),
    "one-word": lambda sample, n: repeat_to_size("aB", MIB - 1) + str(n),
    # Enough short lines that it is not taken for minified code, which is not parsed.
    "long-line": lambda sample, n: sample + "\n" * 4000 + repeat_to_size(f"call(x{n}, [1]); ", MIB - 10_000),
    "nested": lambda sample, n: (
        sample + "".join(f"x = {a * DEPTH}{n}{b * DEPTH};\n" for a, b in ("()", "[]", "{}")) + "\n" * 200
    ),
    "nested-lines": lambda sample, n: (
        sample + "f(\n" * DEPTH + f"{n}\n" + ")\n" * DEPTH + "{\n" * DEPTH + "}\n" * DEPTH
    ),
    "unclosed": lambda sample, n: sample + "([{\n" * (DEPTH // 3) + f"{n}\n" + sample,
}


def set_limits() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def run_commands(sandbox: Sandbox, shape: str, names: list[str]) -> None:
    """Snapshot ordinary files and two versions in the given shape, then restore them. Each command is limited."""
    options = {"prepare": set_limits, "env": {"DRIFTCTL_DEBUG": "1"}}
    for version in range(3):
        sandbox.write({name: SHAPES[shape](SAMPLES[name], version) if version else SAMPLES[name] for name in names})
        sandbox.ctl("snapshot", **options)
    for command in (("drift",), ("diff", "--functions", "--stat"), ("report",), ("restore", "--step", 1), ("brief",)):
        sandbox.ctl(*command, **options)
    assert all(sandbox.read(name) == SAMPLES[name] for name in names)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--only", action="append", choices=SAMPLES, metavar="NAME", help="such as python.py")
    options, failures = parser.parse_args(), 0
    for shape in options.shapes:
        for name in options.only or SAMPLES:
            before, failure = resource.getrusage(resource.RUSAGE_CHILDREN), ""
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    run_commands(Sandbox(scratch), shape, [name])
                except AssertionError as error:
                    failures, failure = failures + 1, f"  FAILED {str(error).strip()[-400:]}"
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(f"{shape:<14}{name:<16}{seconds:6.1f} s, peak so far {after.ru_maxrss >> 10} MB{failure}", flush=True)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
