"""Measure the overhead of a wrapped tool call, against the same tool wrapped by LoopBrake.

python benchmarks/tool_cost.py [--rounds 15]

Both record to disk, and each has a limit that the runs just stay within, so that driftctl keeps the calls that would
explain a stop. Times are wall-clock, and include each call's share of starting and ending the run. The two are
measured in turn, and each figure is the median of the rounds. It needs `pip install loopbrake`.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import loopbrake
from loopbrake import signals, traces

import driftctl

CALLS_PER_ROUND = 1000
RESULTS = {
    "a short text": "Ticket 42: the total is wrong",
    "20 kB of text": "a line of output\n" * 1200,
    "a list of 50 dicts": [{"id": n, "title": f"Ticket {n}", "open": True} for n in range(50)],
}


def microseconds_per_call(run: Callable[[], None], calls: int) -> float:
    runs = CALLS_PER_ROUND // calls
    start = time.perf_counter()
    for _ in range(runs):
        run()
    return (time.perf_counter() - start) / (runs * calls) * 1e6


def run_task(brake: Any, tool: Callable[[int], object], calls: int) -> None:
    with brake.task():
        for number in range(calls):
            tool(number)


def calibrated_brakes(folder: Path, name: str, calls: int) -> tuple[Any, Any]:
    """Return a driftctl brake and a LoopBrake brake, both with a limit of `calls`."""
    file, step = folder / "runs.jsonl", signals.Step("read", "", False, 1)
    file.write_text(f"{json.dumps({'success': True, 'calls': [{'tool': 'read'}] * calls})}\n" * 20)
    ours = driftctl.brake(name)
    assert ours.calibrate(file).limit == calls
    traces.write_runs(
        file, [traces.Run("g", "d", str(n), str(n), True, None, True, (step,) * calls) for n in range(20)]
    )
    assert loopbrake.calibrate(file, project=name)["stop_line"] == calls
    return ours, loopbrake.watch(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    print("| Calls in a run | Each returns | driftctl | LoopBrake | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(DRIFTCTL_HOME=f"{folder}/a", LOOPBRAKE_HOME=f"{folder}/b", XDG_CONFIG_HOME=f"{folder}/c")
        for calls in (1, 5, 40, 200):
            brakes = calibrated_brakes(Path(folder), f"runs-of-{calls}", calls)
            for kind, result in RESULTS.items():

                def read_ticket(number: int, result: object = result) -> object:
                    return result

                runners = [partial(run_task, it, it.tool(read_ticket), calls) for it in brakes]
                times = [[microseconds_per_call(runner, calls) for runner in runners] for _ in range(rounds)]
                ours, theirs = map(median, zip(*times, strict=True))
                print(f"| {calls} | {kind} | {ours:.1f} µs | {theirs:.1f} µs | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
