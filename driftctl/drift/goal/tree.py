"""Lays out steps as a tree: on-goal steps form the trunk, and off-goal steps branch from the latest trunk step."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from operator import mul

from driftctl.config.settings import Settings
from driftctl.drift.goal.branches import BranchMatcher, name_branch
from driftctl.drift.goal.distance import DistanceScorer, FileScore, Rarity
from driftctl.drift.goal.related_changes import SharedNames, propagate_closeness
from driftctl.model.goal import FileWork, Goal, Node, PromptContext, StepWork, Tree
from driftctl.model.steps import Cause, Status

_UNSCORED_REASONS = {
    Cause.SETUP: "driftctl's hooks",
    Cause.BASELINE: "the baseline",
    Cause.GIT: "made by git",
    Cause.UNSEEN: "not in the transcript",
    Cause.RESTORE: "a restore",
    Cause.PRUNED: "holds the changes of pruned steps",
}


def lay_out_tree(
    goal: Goal | None,
    steps: Sequence[StepWork],
    goal_at: Callable[[StepWork], Goal | None],
    context: PromptContext,
    rarity: Rarity,
    settings: Settings,
) -> Tree:
    """`goal` is the tree's heading, and `goal_at` returns the goal of each step. Only a written one is measured by."""
    authored = [work for work in steps if work.cause not in _UNSCORED_REASONS]
    goals = {work.step: it for work in authored if (it := goal_at(work)) and not it.is_from_request}
    scorers = {it: DistanceScorer(it, rarity) for it in set(goals.values())}
    scores: dict[int, list[FileScore]] = {}
    by_title: dict[str, list[FileScore]] = defaultdict(list)
    for work in authored:
        if written := goals.get(work.step):
            scores[work.step] = [_score_file(work.step, file, scorers[written], settings) for file in work.files]
            by_title[written.title] += scores[work.step]
        elif context.prompts.get(work.step) in context.asked:
            scores[work.step] = [_score_file(work.step, file, None, settings) for file in work.files]
    shared_names = SharedNames(rarity)
    for group in by_title.values():
        propagate_closeness(group, shared_names)
    for score in (it for group in scores.values() for it in group):
        score.asked = context.asked.get(context.prompts.get(score.step, 0), {}).get(score.work.path)
    scored = _add_discard_reasons([_score_step(work, scores.get(work.step), context, settings) for work in steps])
    groups = {it.step: _branch_group(it, goals.get(it.step), context) for it in steps}
    nodes = _arrange(scored, scores, groups, context, lambda: BranchMatcher(shared_names, rarity))
    files: dict[int, list[FileWork]] = defaultdict(list)
    served = defaultdict(list)
    for node in nodes:
        if node.branch:
            files[node.branch] += node.work.files
        for number in node.requirements if not node.dead else ():
            served[goals[node.step].requirements[number - 1].text].append(node.step)
    branch_names = {first: name_branch(branch_files, rarity) for first, branch_files in files.items()}
    requirements = goal.requirements if goal and not goal.is_from_request else ()
    return Tree(goal, nodes, branch_names, [(item, served[item.text]) for item in requirements])


def _branch_group(work: StepWork, written: Goal | None, context: PromptContext) -> Hashable:
    """A branch stays within one prompt, or else one session, and one goal. So any selection shows the whole of it."""
    prompt = context.prompts.get(work.step)
    return prompt, None if prompt else work.session, written.title if written else None


def _score_file(step: int, work: FileWork, scorer: DistanceScorer | None, settings: Settings) -> FileScore:
    if settings.is_plan_file(work.path):
        return FileScore(step, work, 1.0, "the plan", is_goal_or_plan=True)
    if settings.is_goal_file(work.path):
        return FileScore(step, work, 1.0, "the goal itself", is_goal_or_plan=True)
    return scorer.score_file(step, work) if scorer else FileScore(step, work)


def _score_step(work: StepWork, scores: Sequence[FileScore] | None, context: PromptContext, settings: Settings) -> Node:
    if scores is None:
        return Node(work, None, None, False, (_UNSCORED_REASONS.get(work.cause) or _no_verdict(work, context),))
    if not scores:
        return Node(work, None, None, False, ("no text to go by",))
    # Each file is weighted by the square root of its size, so that one large file does not decide the result.
    weights = {it: math.sqrt(1 + it.work.size) if it.work.own and not it.is_goal_or_plan else 0.5 for it in scores}
    of_file = {it: it.closeness for it in scores}
    closeness = sum(map(mul, weights.values(), of_file.values())) / sum(weights.values())
    typical = min(scores, key=lambda it: (abs(of_file[it] - closeness), -weights[it]))
    distance = round(100 * (1 - closeness))
    off_goal = distance >= settings.goal_off_distance
    served = () if off_goal else sorted({n for it in scores for n in it.requirements})
    typical = typical if off_goal or of_file[typical] else max(scores, key=of_file.__getitem__)
    return Node(work, None, distance, off_goal, typical.reasons(off_goal=off_goal), requirements=tuple(served))


def _no_verdict(work: StepWork, context: PromptContext) -> str:
    if work.step in context.by_user:
        return "your own edit"
    if prompt := context.prompts.get(work.step):
        return f"prompt {prompt} says too little to tell"
    return "no goal to measure it by"


def _is_by_product(work: StepWork, context: PromptContext) -> bool:
    """Whether a tool made the step: it holds only lock files, generated output or formatting."""

    def is_reformatted(file: FileWork) -> bool:
        is_same_text = not file.size and not file.telling and file.status == Status.MODIFIED
        return is_same_text and all(change_type == "modified" for change_type, _ in file.functions)

    is_derived = work.step in context.by_tools or all(not it.own or is_reformatted(it) for it in work.files)
    return is_derived and work.cause is Cause.EDIT and work.step not in context.by_user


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
        yield node._replace(reasons=(*reasons, *node.reasons)) if reasons else node


def _arrange(
    nodes: Iterable[Node],
    scores: Mapping[int, Sequence[FileScore]],
    groups: Mapping[int, Hashable],
    context: PromptContext,
    new_matcher: Callable[[], BranchMatcher],
) -> list[Node]:
    arranged: dict[int, Node] = {}
    tips: dict[int, int] = {}
    trunk: int | None = None
    matchers: dict[Hashable, BranchMatcher] = defaultdict(new_matcher)
    last_authored: dict[Hashable, Node] = {}
    for node in nodes:
        group, branch = groups[node.step], None
        is_by_product = node.distance is not None and _is_by_product(node.work, context)
        if node.off_goal and is_by_product:
            node = _following(node, last_authored.get(group))
            branch = node.branch
        elif node.off_goal:
            related = matchers[group].find_related_step(node.step, scores[node.step])
            branch = (related and arranged[related].branch) or node.step
            node = node._replace(reasons=(*node.reasons, f"goes with step {related}")) if related else node
            matchers[group].add(node.step, scores[node.step])
        node = arranged[node.step] = node._replace(parent=tips.get(branch or 0, trunk), branch=branch)
        if branch:
            tips[branch] = node.step
        elif not node.dead:
            trunk = node.step
        if node.distance is not None and not is_by_product:
            last_authored[group] = node
    return list(arranged.values())


def _following(node: Node, cause: Node | None) -> Node:
    """Give a tool's output the verdict of the work before it, or none."""
    thrown_away = node.reasons[:1] if node.dead else ()
    reasons = (*thrown_away, f"follows from step {cause.step}" if cause else "a tool's output")
    if not cause:
        return node._replace(distance=None, off_goal=False, reasons=reasons)
    return node._replace(distance=cause.distance, off_goal=cause.off_goal, branch=cause.branch, reasons=reasons)
