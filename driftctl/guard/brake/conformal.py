"""Computes a limit on a run's length from good runs, by split-conformal calibration in exact arithmetic."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from random import Random

from driftctl.system.errors import UsageError

_MIN_ALPHA = 0.0001
"""This needs 9,999 good runs already, and the exact sums grow with their number."""


@dataclass(frozen=True)
class Sample:
    """One good run."""

    length: int | None
    """None if the limit cut it short. It then counts as the longest, because dropping it would lower the limit."""
    task: str | None = None
    """None if no other run has the same task."""


@dataclass(frozen=True)
class Calibration:
    limit: int | None
    """The greatest allowed length, or None if there are too few runs."""
    runs: int
    """The number of runs used, which is one for each task."""
    cut_short: int
    needed: int
    """How many more complete runs of new tasks a limit needs."""


def calibrate(samples: Iterable[Sample], alpha: float, confidence: float | None, random: Random) -> Calibration:
    """Return a limit that a new good run, if it is like these, exceeds with probability at most `alpha`.

    That holds on average over calibrations. With `confidence`, it holds for this one limit with that probability.
    """
    by_task: dict[str | int, list[Sample]] = {}
    for number, sample in enumerate(samples):
        by_task.setdefault(number if sample.task is None else sample.task, []).append(sample)
    drawn = [random.choice(group) for group in by_task.values()]  # Runs of the same task are not independent.
    lengths = sorted(sample.length for sample in drawn if sample.length is not None)
    cut_short = len(drawn) - len(lengths)
    k = rank(len(drawn), alpha, confidence)
    if k <= len(lengths):
        return Calibration(lengths[k - 1], len(drawn), cut_short, needed=0)
    return Calibration(None, len(drawn), cut_short, runs_needed(alpha, confidence, cut_short) - len(drawn))


def rank(runs: int, alpha: float, confidence: float | None = None) -> int:
    """Return k such that the limit is the k-th smallest length, or `runs + 1` if there are too few runs."""
    if not _MIN_ALPHA <= alpha < 1:
        raise UsageError(f"alpha must be at least {_MIN_ALPHA} and below 1, such as 0.05, not {alpha}.")
    exact_alpha = Fraction(str(alpha))  # Take the decimal as written: the float 0.05 is a little more than 1/20.
    if confidence is None:
        return ceil((runs + 1) * (1 - exact_alpha))
    if not 0 < confidence < 1:
        raise UsageError(f"confidence must be above 0 and below 1, such as 0.9, not {confidence}.")
    return _confident_rank(runs, exact_alpha, Fraction(str(confidence)))


def runs_needed(alpha: float, confidence: float | None = None, cut_short: int = 0) -> int:
    """Return the fewest runs that give a limit, if `cut_short` of them count as the longest."""

    def is_enough(runs: int) -> bool:
        return rank(runs, alpha, confidence) <= runs - cut_short

    upper = 1
    while not is_enough(upper):
        upper *= 2
    return bisect_left(range(upper), True, lo=upper // 2, key=is_enough)


def _confident_rank(runs: int, alpha: Fraction, confidence: Fraction) -> int:
    """Return the smallest k that is high enough with this confidence.

    The k-th smallest is too low if at most `runs - k` runs are among the longest `alpha` of all possible runs.
    That count is binomial. Its terms are kept as integers, over `alpha.denominator ** runs`.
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
