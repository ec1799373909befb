"""Lays out the chart of distance over time. Coordinates are percentages, so that it fits any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from driftctl.model.goal import Node

_MAX_TICKS = 12
_MAX_SPARSE = 60
"""Past this many steps, full-size marks would overlap, and the line needs smoothing."""


@dataclass(frozen=True)
class Point:
    node: Node
    x: float
    y: int


@dataclass(frozen=True)
class Chart:
    points: Sequence[Point]
    """Every step, measured or not."""
    measured: Sequence[Point]
    line: Sequence[tuple[float, float]]
    window: int
    """The number of steps in the line's moving average."""
    ticks: Sequence[Point]
    is_dense: bool


def build_chart(nodes: Sequence[Node]) -> Chart:
    xs = (round((position + 0.5) * 100 / len(nodes), 2) for position in range(len(nodes)))
    points = [Point(node, x, 100 - (node.distance or 0)) for node, x in zip(nodes, xs, strict=True)]
    # Long numbers need more room on a narrow screen.
    max_ticks = _MAX_TICKS if not nodes or nodes[-1].step < 100 else _MAX_TICKS // 2
    strides = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    stride = next(stride for stride in strides if len(points) <= stride * max_ticks)
    measured = [point for point in points if point.node.distance is not None]
    radius = len(measured) // _MAX_SPARSE
    line = [
        (point.x, round(fmean(it.y for it in measured[max(0, position - radius) : position + radius + 1]), 1))
        for position, point in enumerate(measured)
    ]
    return Chart(points, measured, line, 2 * radius + 1, points[stride - 1 :: stride], len(points) > _MAX_SPARSE)
