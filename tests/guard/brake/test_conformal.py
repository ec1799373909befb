import json
import subprocess
import sys
from fractions import Fraction
from math import comb
from pathlib import Path
from random import Random
from statistics import fmean

import pytest

from driftctl.guard.brake.calibration import Measure, is_good, length_of
from driftctl.guard.brake.conformal import Calibration, Sample, calibrate, rank, runs_needed
from driftctl.model.calls import Run, ToolUse
from driftctl.system.errors import UsageError


def learn(samples, alpha=0.05, confidence=None, seed=0):
    return calibrate(samples, alpha, confidence, Random(seed))


def samples_up_to(count):
    return [Sample(length) for length in range(1, count + 1)]


@pytest.mark.parametrize(
    ("count", "alpha", "confidence", "limit", "needed"),
    [
        *((0, 0.05, None, None, 19), (18, 0.05, None, None, 1), (19, 0.05, None, 19, 0), (59, 0.05, None, 57, 0)),
        *((0, 0.05, 0.9, None, 45), (44, 0.05, 0.9, None, 1), (45, 0.05, 0.9, 45, 0), (100, 0.05, 0.9, 99, 0)),
        (9, 0.7, None, 3, 0),  # As floats, 10 * (1 - 0.7) is above 3.
        (2, 0.1, 0.19, 2, 0),  # Exactly on the line: 0.9 ** 2 is 0.81.
    ],
)
def test_the_limit(count, alpha, confidence, limit, needed):
    assert learn(samples_up_to(count), alpha, confidence) == Calibration(limit, count, 0, needed)


@pytest.mark.parametrize(("alpha", "confidence"), [("0.05", "0.9"), ("0.3", "0.99"), ("0.5", "0.5")])
def test_the_confident_rank_is_the_smallest_that_holds(alpha, confidence):
    def holds(runs, k):
        share = Fraction(alpha)
        return sum(comb(runs, n) * (1 - share) ** n * share ** (runs - n) for n in range(k)) >= Fraction(confidence)

    for runs in range(0, 120, 7):
        k = rank(runs, float(alpha), float(confidence))
        assert holds(runs, k) and not holds(runs, k - 1)


def test_each_task_gives_one_run_drawn_at_random():
    samples = [*samples_up_to(18), Sample(50, "task"), Sample(60, "task")]
    assert {(it.limit, it.runs) for it in (learn(samples, seed=seed) for seed in range(20))} == {(50, 19), (60, 19)}


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_runs_that_were_cut_short_count_as_the_longest(confidence):
    cut = [Sample(None)] * 2
    needed = learn(samples_up_to(19) + cut, confidence=confidence).needed
    assert learn(samples_up_to(18 + needed) + cut, confidence=confidence).limit is None
    assert learn(samples_up_to(19 + needed) + cut, confidence=confidence).limit == 19 + needed


@pytest.mark.parametrize(("alpha", "confidence"), [(0, None), (1, None), (float("nan"), None), (0.05, 1), (0.05, 0)])
def test_invalid_parameters_are_refused(alpha, confidence):
    with pytest.raises(UsageError, match="such as"):
        runs_needed(alpha, confidence)


def shares_stopped(runs, confidence):
    """Lengths are uniform, so the share of all runs that a limit stops is known exactly."""
    random, longest = Random(1), 10**6
    draws = ([Sample(random.randint(1, longest)) for _ in range(runs)] for _ in range(2000))
    return [1 - calibrate(draw, 0.05, confidence, random).limit / longest for draw in draws]


@pytest.mark.parametrize("runs", [19, 59])
def test_the_plain_guarantee_holds_on_average_but_not_each_time(runs):
    shares = shares_stopped(runs, None)
    assert fmean(shares) == pytest.approx(0.05, abs=0.003)
    assert fmean(share > 0.05 for share in shares) > 0.3


@pytest.mark.parametrize("runs", [45, 77])
def test_the_confident_guarantee_holds_nine_times_in_ten(runs):
    assert fmean(share > 0.05 for share in shares_stopped(runs, 0.9)) == pytest.approx(0.1, abs=0.02)


def test_a_refused_call_costs_tokens_but_is_no_call():
    run = Run("r", [ToolUse("a", tokens=5), ToolUse("b", tokens=7, cancelled=True), ToolUse("c")], tokens=99)
    assert [length_of(run, measure) for measure in Measure] == [2, 12]
    assert length_of(Run("r", [ToolUse("a")]), Measure.TOKENS) is None


def test_a_label_decides_whether_a_run_is_good_and_else_its_ending():
    calls = [ToolUse("a")]
    assert is_good(Run("r", calls)) and is_good(Run("r", calls, success=True, ended_by_itself=False))
    assert not any(map(is_good, [Run("r", []), Run("r", calls, success=False), Run("r", calls, ended_by_itself=False)]))


def test_the_benchmark_scores_a_group_whose_answer_is_known(tmp_path):
    """Every limit is 2 calls, so the failed run is stopped at its third, with 7 of the held-out 12 unspent."""
    runs = [{"success": calls == 2, "calls": [{"tool": "t", "tokens": 1}] * calls} for calls in [2] * 21 + [10]]
    (tmp_path / "runs").write_text(json.dumps(runs))
    script = Path(__file__).parents[3] / "benchmarks" / "brake.py"
    table = subprocess.check_output([sys.executable, script, tmp_path / "runs", "--draws", "3"], encoding="utf-8")
    assert "| Counting calls | 20 | 0.0% ± 0.0 | 58.3% | 58.3% | 0.0% |" in table
