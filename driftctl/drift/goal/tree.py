"""Lays out steps as a tree: on-goal steps form the trunk, and off-goal steps branch from the latest trunk step."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from driftctl.config.settings import Settings
from driftctl.drift.goal.branches import BranchMatcher, name_branch
from driftctl.drift.goal.distance import DistanceScorer, FileScore, Rarity
from driftctl.drift.goal.related_changes import SharedNames, propagate_closeness
from driftctl.model.goal import FileWork, Goal, Node, StepWork, Tree
from driftctl.model.steps import Cause

_UNSCORED_REASONS = {
    Cause.SETUP: "driftctl's hooks",
    Cause.BASELINE: "the baseline",
    Cause.GIT: "made by git",
    Cause.RESTORE: "a restore",
    Cause.PRUNED: "holds the changes of pruned steps",
}
_NEUTRAL_DISTANCE = 50


def lay_out_tree(
    goal: Goal | None,
    steps: Sequence[StepWork],
    goal_at: Callable[[StepWork], Goal | None],
    rarity: Rarity,
    settings: Settings,
) -> Tree:
    """`goal` is the tree's heading, and `goal_at` returns the goal that each step is scored against."""
    goals = {work.step: it for work in steps if work.cause not in _UNSCORED_REASONS and (it := goal_at(work))}
    scorers = {it: DistanceScorer(it, rarity, settings) for it in set(goals.values())}
    scores: dict[int, list[FileScore]] = {}
    by_title: dict[str, list[FileScore]] = defaultdict(list)
    for work in (it for it in steps if it.step in goals):
        scores[work.step] = [scorers[goals[work.step]].score_file(work.step, file) for file in work.files]
        by_title[goals[work.step].title] += scores[work.step]
    shared_names = SharedNames([score for group in scores.values() for score in group], rarity)
    for group in by_title.values():
        propagate_closeness(group, shared_names)
    scored = _add_discard_reasons([_score_step(work, scores.get(work.step), settings) for work in steps])
    nodes = _arrange(scored, scores, BranchMatcher(shared_names, rarity))
    files: dict[int, list[FileWork]] = defaultdict(list)
    served = defaultdict(list)
    for node in nodes:
        if node.branch:
            files[node.branch] += node.work.files
        for number in node.requirements if not node.dead else ():
            served[goals[node.step].requirements[number - 1].text].append(node.step)
    branch_names = {first: name_branch(branch_files, rarity) for first, branch_files in files.items()}
    return Tree(goal, nodes, branch_names, [(item, served[item.text]) for item in goal.requirements] if goal else [])


def _score_step(work: StepWork, scores: Sequence[FileScore] | None, settings: Settings) -> Node:
    if scores is None:
        return Node(work, None, None, False, (_UNSCORED_REASONS.get(work.cause, "no goal to measure it by"),))
    if not scores:
        return Node(work, None, _NEUTRAL_DISTANCE, False, ("no text to go by",))
    # Each file is weighted by the square root of its size, so that one large file does not decide the result.
    weights = {it: math.sqrt(1 + it.work.size) if it.work.own and not it.is_goal_or_plan else 0.5 for it in scores}
    closeness = sum(weight * it.closeness for it, weight in weights.items()) / sum(weights.values())
    typical = min(scores, key=lambda it: (abs(it.closeness - closeness), -weights[it]))
    distance = round(100 * (1 - closeness))
    off_goal = distance >= settings.goal_off_distance
    served = () if off_goal else sorted({n for it in scores for n in it.requirements})
    return Node(work, None, distance, off_goal, typical.reasons, requirements=tuple(served))


def _add_discard_reasons(nodes: Sequence[Node]) -> Iterator[Node]:
    """Add a reason to each dead step and to the step that removed its last lines."""
    discarded_by: dict[int | None, list[int]] = defaultdict(list)
    for node in nodes:
        if node.dead:
            discarded_by[node.work.last_loss].append(node.step)
    for node in nodes:
        reasons = [f"thrown away at step {node.work.last_loss}"] if node.dead else []
        if others := discarded_by.get(node.step):
            reasons.append(f"throws away step {others[0]}" if len(others) == 1 else f"throws away {len(others)} steps")
        yield replace(node, reasons=(*reasons, *node.reasons))


def _arrange(nodes: Iterable[Node], scores: Mapping[int, Sequence[FileScore]], matcher: BranchMatcher) -> list[Node]:
    arranged: dict[int, Node] = {}
    tips: dict[int, int] = {}
    trunk: int | None = None
    for node in nodes:
        if not node.off_goal:
            arranged[node.step] = replace(node, parent=trunk)
            trunk = trunk if node.dead else node.step
            continue
        related = matcher.find_related_step(node.step, scores[node.step])
        branch = (related and arranged[related].branch) or node.step
        reasons = (*node.reasons, f"goes with step {related}") if related else node.reasons
        arranged[node.step] = replace(node, parent=tips.get(branch, trunk), branch=branch, reasons=reasons)
        tips[branch] = node.step
        matcher.add(node.step, scores[node.step])
    return list(arranged.values())
