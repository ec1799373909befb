"""Distance over time. Places are percentages, so that the chart fits any width without stretching its marks."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from driftctl.model.goal import Node

_TICKS = 12
_ROOMY = 60
"""Past this many steps, full-size marks would overlap, and a line through each would be a scribble."""


@dataclass(frozen=True)
class Point:
    node: Node
    x: float

    @property
    def y(self) -> int:
        return 100 - (self.node.distance or 0)


@dataclass(frozen=True)
class Chart:
    points: Sequence[Point]
    """Every step, measured or not."""
    measured: Sequence[Point]
    line: Sequence[tuple[float, float]]
    window: int
    """How many steps each point of the line is the mean of."""
    ticks: Sequence[Point]
    is_dense: bool


def chart(nodes: Sequence[Node]) -> Chart:
    points = [Point(node, round((position + 0.5) * 100 / len(nodes), 2)) for position, node in enumerate(nodes)]
    # Long numbers need more room on a narrow screen.
    most = _TICKS if not nodes or nodes[-1].step < 100 else _TICKS // 2
    strides = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    stride = next(stride for stride in strides if len(points) <= stride * most)
    measured = [point for point in points if point.node.distance is not None]
    reach = len(measured) // _ROOMY
    line = [
        (point.x, round(fmean(it.y for it in measured[max(0, position - reach) : position + reach + 1]), 1))
        for position, point in enumerate(measured)
    ]
    return Chart(points, measured, line, 2 * reach + 1, points[stride - 1 :: stride], len(points) > _ROOMY)
