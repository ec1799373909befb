"""Lays out the chart of distance over time. Coordinates are percentages, so that it fits any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

from driftctl.model.goal import Node

_MAX_TICKS = 12
_DIGIT_WIDTHS = (1.0, 2.8)
"""The width of a digit on a wide and on a narrow screen."""
_MAX_BANDS = 50
"""More prompts than this could not be told apart, so the chart has only the latest."""
_MAX_SPARSE = 60
"""Past this many steps, full-size marks would overlap, and the line needs smoothing."""


@dataclass(frozen=True)
class Point:
    node: Node
    x: float
    y: int


@dataclass(frozen=True)
class Band:
    """A run of steps that belong to one prompt."""

    prompt: int
    x: float
    width: float
    has_label: bool
    has_narrow_label: bool
    """Whether its number fits on a narrow screen too."""


@dataclass(frozen=True)
class Chart:
    points: Sequence[Point]
    """Every step, measured or not."""
    measured: Sequence[Point]
    lines: Sequence[Sequence[tuple[float, float]]]
    """No line joins two prompts, because each is measured against its own request."""
    bands: Sequence[Band]
    window: int
    """The number of steps in a line's moving average."""
    ticks: Sequence[Point]
    is_dense: bool


def build_chart(nodes: Sequence[Node]) -> Chart:
    firsts = [n for n, it in enumerate(nodes) if it.prompt and (not n or nodes[n - 1].prompt != it.prompt)]
    nodes = nodes[firsts[-_MAX_BANDS] :] if len(firsts) > _MAX_BANDS else nodes
    xs = (round((position + 0.5) * 100 / len(nodes), 2) for position in range(len(nodes)))
    points = [Point(node, x, 100 - (node.distance or 0)) for node, x in zip(nodes, xs, strict=True)]
    # Long numbers need more room on a narrow screen.
    max_ticks = _MAX_TICKS if not nodes or nodes[-1].step < 100 else _MAX_TICKS // 2
    strides = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    stride = next(stride for stride in strides if len(points) <= stride * max_ticks)
    measured = [point for point in points if point.node.distance is not None]
    radius = len(measured) // _MAX_SPARSE
    lines = [_smoothed(list(group), radius) for _, group in groupby(measured, lambda it: it.node.prompt)]
    runs = [(prompt, list(group)) for prompt, group in groupby(points, lambda it: it.node.prompt)]
    slot = 100 / max(1, len(nodes))
    spans = [(prompt, round(own[0].x - slot / 2, 2), round(slot * len(own), 2)) for prompt, own in runs if prompt]
    wide, narrow = (_fitting_labels(spans, digit) for digit in _DIGIT_WIDTHS)
    bands = [Band(*span, wide[n], narrow[n]) for n, span in enumerate(spans)]
    ticks = [it for it in points if it.node.step % stride == 0]
    return Chart(points, measured, lines, bands, 2 * radius + 1, ticks, len(points) > _MAX_SPARSE)


def _fitting_labels(spans: Sequence[tuple[int, float, float]], digit_width: float) -> list[bool]:
    """Label each band whose number would not run into the label before it."""
    fits, end = [], -100.0
    for prompt, x, width in spans:
        middle, half = x + width / 2, (len(str(prompt)) + 1) * digit_width / 2
        fits.append(middle - half >= end)
        end = middle + half if fits[-1] else end
    return fits


def _smoothed(points: Sequence[Point], radius: int) -> list[tuple[float, float]]:
    return [
        (point.x, round(fmean(it.y for it in points[max(0, position - radius) : position + radius + 1]), 1))
        for position, point in enumerate(points)
    ]
