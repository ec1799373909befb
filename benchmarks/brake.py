"""How many good runs a brake stops and how many tokens it saves, beside LoopBrake and two fixed rules.

python benchmarks/brake.py RUNS... [--draws 1000]

Each draw calibrates on good runs of distinct tasks, and is scored on every run of the other tasks. The call that passes
the limit is paid for. ± is the standard error over the draws. LoopBrake's row needs `pip install loopbrake`.

Tokens saved are a share of all tokens, and only savings in failed runs lose no good work. The measures that count since
the files' last new state were defined before they were scored. tau-bench has no files, so there they equal the others.
"""

import argparse
import importlib.util
import json
import os
import random
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean, pstdev
from typing import NamedTuple

from driftctl.guard.brake.calibration import is_good, running_lengths
from driftctl.guard.brake.conformal import Sample, calibrate, runs_needed
from driftctl.guard.rules.call_window import CallWindow, track_files
from driftctl.model.calls import Run
from driftctl.model.runs import Measure
from driftctl.toolcalls.call_summary import summarize_call
from driftctl.transcripts.read_runs import read_runs

ALPHA = 0.05
CONFIDENCE = 0.9
CALIBRATION_RUNS = 20

Stops = Sequence[int | None]
"""For each run, how many calls it had made when it was stopped, or None if it was not."""
Rule = Callable[[list[int]], Stops]
"""Takes the indexes of the runs to calibrate on, and returns where every run is stopped."""


class Score(NamedTuple):
    """The share of good runs that were stopped, and the shares of all tokens that were saved."""

    stopped: float
    saved: float
    saved_in_failed: float


class RunSet:
    def __init__(self, path: Path) -> None:
        self.runs = [run for run in read_runs(path) if run.calls]
        self.tasks = [run.task or index for index, run in enumerate(self.runs)]
        self.good = [is_good(run) for run in self.runs]
        self.cumulative_tokens = [running_lengths(run.calls, Measure.TOKENS) for run in self.runs]

    def draws(self, size: int, count: int) -> Iterator[list[int]]:
        """Yield samples of good runs from distinct tasks. Yield nothing if no good run would be left to score."""
        good = [index for index, is_good_run in enumerate(self.good) if is_good_run]
        for seed in range(count if len({self.tasks[index] for index in good}) > size else 0):
            first_of_task: dict[object, int] = {}
            for index in random.Random(seed).sample(good, len(good)):
                first_of_task.setdefault(self.tasks[index], index)
            yield list(first_of_task.values())[:size]

    def score(self, rule: Rule, drawn: list[int]) -> Score:
        used = {self.tasks[index] for index in drawn}
        rows = zip(self.tasks, self.good, self.cumulative_tokens, rule(drawn), strict=True)
        held_out = [(good, spent, stop) for task, good, spent, stop in rows if task not in used]
        tokens = sum(spent[-1] for _, spent, _ in held_out) or 1
        saved = [(good, spent[-1] - spent[stop - 1]) for good, spent, stop in held_out if stop]
        return Score(
            sum(good for good, _ in saved) / sum(good for good, _, _ in held_out),
            sum(amount for _, amount in saved) / tokens,
            sum(amount for good, amount in saved if not good) / tokens,
        )


def longest_stalls(run: Run, measure: Measure) -> list[int]:
    """Return, for each call, the longest stretch so far without a new file state, as `audit` infers states."""
    window, start, stalls = CallWindow(), 0, []
    for call, length in zip(run.calls, running_lengths(run.calls, measure), strict=True):
        window.calls, epoch = window.calls + 1, window.epoch
        track_files(window, summarize_call(call), None)
        start = length if window.epoch > epoch else start
        stalls.append(length - start)
    return list(accumulate(stalls, max))


def conformal_rule(lengths: list[list[int]], confidence: float | None = None) -> Rule:
    def rule(drawn: list[int]) -> Stops:
        limit = calibrate([Sample(lengths[index][-1]) for index in drawn], ALPHA, confidence, random.Random(0)).limit
        assert limit is not None
        return [bisect_right(run, limit) + 1 if run[-1] > limit else None for run in lengths]

    return rule


def repeat_rule(runs: list[Run], times: int, window: int, *, with_result: bool) -> Rule:
    """Return a rule that stops a run once a call occurs `times` times among the last `window` calls."""

    def stop(run: Run) -> int | None:
        keys = [
            json.dumps([call.tool, call.input, with_result and (call.result_digest or call.result)], sort_keys=True)
            for call in run.calls
        ]
        return next((n for n, key in enumerate(keys, 1) if keys[max(n - window, 0) : n].count(key) >= times), None)

    stops = [stop(run) for run in runs]
    return lambda drawn: stops


def loopbrake_rule(runs: list[Run], home: Path) -> Rule:
    """Return a rule that has LoopBrake calibrate on the drawn runs, and then replays every run through its brake."""
    os.environ["LOOPBRAKE_HOME"] = str(home)
    import loopbrake
    from loopbrake import brake, signals, traces

    # The steps have no text. LoopBrake reads it only to word its reasons, which would take most of the time.
    steps = [tuple(signals.Step(call.tool, "", call.failed, call.tokens or 0) for call in run.calls) for run in runs]
    loopbrake_runs = [traces.Run("runs", "runs", str(n), str(n), True, None, True, it) for n, it in enumerate(steps)]

    @cache
    def stops(limit: int) -> Stops:
        return [brake.replay(run, {"stop_line": limit}) for run in loopbrake_runs]

    def rule(drawn: list[int]) -> Stops:
        traces.write_runs(home / "drawn.jsonl", [loopbrake_runs[index] for index in drawn])
        return stops(loopbrake.calibrate(home / "drawn.jsonl", alpha=ALPHA, home=home)["stop_line"])

    return rule


def rules_for(runs: list[Run], home: Path) -> Iterator[tuple[str, Rule, int]]:
    """Yield each rule's name, the rule, and the number of runs that it calibrates on."""
    yield "Same call and result 3 times in the last 8", repeat_rule(runs, 3, 8, with_result=True), 0
    yield "Same call twice in a row", repeat_rule(runs, 2, 2, with_result=False), 0
    if importlib.util.find_spec("loopbrake"):
        yield "LoopBrake", loopbrake_rule(runs, home), CALIBRATION_RUNS
    lengths = {measure: [running_lengths(run.calls, measure) for run in runs] for measure in Measure}
    for measure in Measure:
        yield f"Counting {measure}", conformal_rule(lengths[measure]), CALIBRATION_RUNS
    for measure in Measure:
        stalls = [longest_stalls(run, measure) for run in runs]
        yield f"Counting {measure} since the files' last new state", conformal_rule(stalls), CALIBRATION_RUNS
    for measure in Measure:
        rule = conformal_rule(lengths[measure], CONFIDENCE)
        yield f"Counting {measure}, confidence {CONFIDENCE}", rule, runs_needed(ALPHA, CONFIDENCE)


def report(path: Path, draws: int, home: Path) -> None:
    run_set = RunSet(path)
    print(f"\n{path.name}: {len(run_set.runs)} runs, {sum(run_set.good)} good, {len(set(run_set.tasks))} tasks\n")
    if not any(run_set.good):
        return
    print(f"| Rule | Learns from | Good runs stopped | Tokens saved | In failed runs | Draws over {ALPHA:.0%} |")
    print("|---|---|---|---|---|---|")
    for name, rule, size in rules_for(run_set.runs, home):
        scores = list(map(partial(run_set.score, rule), run_set.draws(size, draws if size else 1)))
        cells = [f"{fmean(column):.1%}" for column in zip(*scores, strict=True)] or ["too few tasks", "", ""]
        over = ""
        if size and scores:
            stopped = [score.stopped for score in scores]
            cells[0] += f" ± {100 * pstdev(stopped) / len(stopped) ** 0.5:.1f}"
            over = f"{fmean(share > ALPHA for share in stopped):.1%}"
        print(f"| {name} | {size or ''} | {' | '.join(cells)} | {over} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    if not importlib.util.find_spec("loopbrake"):
        print("LoopBrake is not installed, so it has no row.")
    with tempfile.TemporaryDirectory() as home:
        for path in options.runs:
            report(path, options.draws, Path(home))


if __name__ == "__main__":
    main()
