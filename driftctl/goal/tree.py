"""Steps as a tree: on-goal work is the trunk, and off-goal work branches from the step that it left."""

from collections.abc import Callable, Mapping, Sequence

from driftctl.goal.distance import Rarity, Ruler, step_distance
from driftctl.model.goal import Goal, Node, StepWork
from driftctl.model.paths import folder_of
from driftctl.model.settings import Settings
from driftctl.model.steps import Cause, Spend

_UNJUDGED = {Cause.BASELINE: "the baseline", Cause.GIT: "made by git", Cause.RESTORE: "a restore"}


def grow(
    steps: Sequence[StepWork],
    goal_at: Callable[[StepWork], Goal | None],
    rarity: Rarity,
    spend: Mapping[int, Spend],
    settings: Settings,
) -> list[Node]:
    rulers: dict[Goal, Ruler] = {}
    nodes: list[Node] = []
    trunk: int | None = None
    strays: dict[str, Node] = {}
    for work in steps:
        distance = None
        reasons: tuple[str, ...] = (_UNJUDGED.get(work.cause, "no goal to measure it by"),)
        if work.cause not in _UNJUDGED and (goal := goal_at(work)):
            ruler = rulers.get(goal) or rulers.setdefault(goal, Ruler(goal, rarity, settings))
            distance, reasons = step_distance(work, [ruler.read(work.step, file) for file in work.files])
        off_goal = distance is not None and distance >= settings.goal_off_distance
        places = [folder_of(file.path) or file.path for file in work.files]
        kin = (
            max((strays[it] for it in places if it in strays), key=lambda it: it.step, default=None)
            if off_goal
            else None
        )
        if kin:
            reasons += (f"goes with step {kin.step}",)
        if work.added and not work.alive:
            reasons = (f"thrown away at step {work.last_loss}", *reasons)
        node = Node(
            work,
            parent=kin.step if kin else trunk,
            distance=distance,
            off_goal=off_goal,
            reasons=reasons,
            cost_usd=spend.get(work.step, Spend()).usd,
            branch=kin.branch if kin else work.step if off_goal else None,
        )
        nodes.append(node)
        if off_goal:
            strays.update(dict.fromkeys(places, node))
        elif not node.dead:
            trunk = work.step
    return nodes
