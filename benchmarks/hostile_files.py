"""CPU time and memory that files of awkward shapes cost, in every language, under a cap on both.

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
MEMORY, SECONDS = 1536 * MIB, 30


def filled(unit: str, size: int) -> str:
    return (unit * (size // len(unit) + 1))[:size]


SHAPES: dict[str, Callable[[str, int], str]] = {
    "one-line": lambda sample, n: filled(f"call(x{n}, [1, 'two']); ", MIB),
    "one-word": lambda sample, n: filled("aB", MIB - 1) + str(n),
    # Enough short lines that it is not taken for minified code, which is not parsed.
    "long-line": lambda sample, n: sample + "\n" * 4000 + filled(f"call(x{n}, [1]); ", MIB - 10_000),
    "nested": lambda sample, n: (
        sample + "".join(f"x = {a * DEPTH}{n}{b * DEPTH};\n" for a, b in ("()", "[]", "{}")) + "\n" * 200
    ),
    "nested-lines": lambda sample, n: (
        sample + "f(\n" * DEPTH + f"{n}\n" + ")\n" * DEPTH + "{\n" * DEPTH + "}\n" * DEPTH
    ),
    "unclosed": lambda sample, n: sample + "([{\n" * (DEPTH // 3) + f"{n}\n" + sample,
}


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def exercise(box: Sandbox, shape: str, names: list[str]) -> None:
    """Ordinary files take the shape, are edited in it, and come back. Each command runs under the cap."""
    options = {"prepare": cap, "env": {"DRIFTCTL_DEBUG": "1"}}
    for version in range(3):
        box.write({name: SHAPES[shape](SAMPLES[name], version) if version else SAMPLES[name] for name in names})
        box.ctl("snapshot", **options)
    for command in (("drift",), ("diff", "--functions", "--stat"), ("report",), ("restore", "--step", 1), ("brief",)):
        box.ctl(*command, **options)
    assert all(box.read(name) == SAMPLES[name] for name in names)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--only", action="append", choices=SAMPLES, metavar="NAME", help="such as python.py")
    options, failures = parser.parse_args(), 0
    for shape in options.shapes:
        for name in options.only or SAMPLES:
            before, verdict = resource.getrusage(resource.RUSAGE_CHILDREN), ""
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    exercise(Sandbox(scratch), shape, [name])
                except AssertionError as error:
                    failures, verdict = failures + 1, f"  FAILED {str(error).strip()[-400:]}"
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(f"{shape:<14}{name:<16}{seconds:6.1f} s, peak so far {after.ru_maxrss >> 10} MB{verdict}", flush=True)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
