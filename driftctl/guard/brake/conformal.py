"""A limit on a run's length, set from good runs by split-conformal calibration. The arithmetic is exact."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from random import Random

from driftctl.system.errors import UsageError

_LEAST_ALPHA = 0.0001
"""This needs 9,999 good runs already, and the exact sums grow with their number."""


@dataclass(frozen=True)
class Sample:
    """One good run."""

    length: int | None
    """None if the limit cut it short. It then counts as longer than any other: to drop it would lower the limit."""
    task: str | None = None
    """None: it is its own."""


@dataclass(frozen=True)
class Calibration:
    limit: int | None
    """A run goes over when it is longer."""
    runs: int
    """Those that counted: one for each task."""
    cut_short: int
    """Of those."""
    needed: int
    """How many more, from new tasks and not cut short, before there is a limit."""


def calibrate(samples: Iterable[Sample], alpha: float, confidence: float | None, random: Random) -> Calibration:
    """A new good run goes over with probability at most `alpha`, if it is like these.

    That holds on average over calibrations. With `confidence`, it holds for this one limit with that probability.
    """
    drawn = one_per_task(samples, random)
    lengths = sorted(sample.length for sample in drawn if sample.length is not None)
    cut_short = len(drawn) - len(lengths)
    k = rank(len(drawn), alpha, confidence)
    if k <= len(lengths):
        return Calibration(lengths[k - 1], len(drawn), cut_short, needed=0)
    return Calibration(None, len(drawn), cut_short, runs_needed(alpha, confidence, cut_short) - len(drawn))


def one_per_task(samples: Iterable[Sample], random: Random) -> list[Sample]:
    """Tries at one task are alike, so together they tell less than their number suggests."""
    tries: dict[str | int, list[Sample]] = {}
    for number, sample in enumerate(samples):
        tries.setdefault(number if sample.task is None else sample.task, []).append(sample)
    return [random.choice(group) for group in tries.values()]


def rank(runs: int, alpha: float, confidence: float | None = None) -> int:
    """The limit is the k-th smallest length. k is `runs + 1` if there are too few runs for any."""
    if not _LEAST_ALPHA <= alpha < 1:
        raise UsageError(f"alpha must be at least {_LEAST_ALPHA} and below 1, such as 0.05, not {alpha}.")
    if confidence is None:
        return ceil((runs + 1) * (1 - _as_written(alpha)))
    if not 0 < confidence < 1:
        raise UsageError(f"confidence must be above 0 and below 1, such as 0.9, not {confidence}.")
    return _confident_rank(runs, _as_written(alpha), _as_written(confidence))


def runs_needed(alpha: float, confidence: float | None = None, cut_short: int = 0) -> int:
    """The fewest runs that give a limit, if `cut_short` of them take the top places."""

    def is_enough(runs: int) -> bool:
        return rank(runs, alpha, confidence) <= runs - cut_short

    plenty = 1
    while not is_enough(plenty):
        plenty *= 2
    return bisect_left(range(plenty), True, lo=plenty // 2, key=is_enough)


def _confident_rank(runs: int, alpha: Fraction, confidence: Fraction) -> int:
    """The k-th smallest is too low if at most `runs - k` runs fell among the longest `alpha` of all possible runs.

    That count is binomial. Its terms are kept as whole numbers, over `alpha.denominator ** runs`.
    """
    long, short = alpha.numerator, alpha.denominator - alpha.numerator
    risk = alpha.denominator**runs * (confidence.denominator - confidence.numerator) // confidence.denominator
    term = short**runs
    for count in range(runs + 1):
        risk -= term
        if risk < 0:
            break
        term = term * (runs - count) * long // ((count + 1) * short)
    return runs - count + 1


def _as_written(share: float) -> Fraction:
    """One twentieth for 0.05, which as a float is a little more."""
    return Fraction(str(share))
