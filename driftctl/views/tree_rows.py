"""Chooses the rows of the goal tree: a line for each prompt, with its steps folded beneath it as far as needed."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from itertools import groupby, islice
from typing import NamedTuple

from driftctl.model.goal import Node, Tree
from driftctl.model.prompts import PromptRecord
from driftctl.model.steps import Cause

_MAX_ROWS = 40
"""With the heading and the totals, two screens of 24 lines."""
_MAX_UNFOLDED = 24
"""Without prompts, a tree of up to this many steps has a row for each."""
_BEFORE_WORK = (Cause.BASELINE, Cause.SETUP)


class Folding(IntEnum):
    NONE = 0
    SAME_FILE = 1
    """Consecutive edits of one file share a row, and so do all the steps of a branch."""
    ON_GOAL = 2
    """All consecutive steps with nothing to report share a row."""
    HIDDEN = 3
    """Under a prompt, steps with nothing to report have no row."""
    PROMPTS = 4
    """Consecutive prompts with nothing to report share a row."""


class StepRow(NamedTuple):
    nodes: Sequence[Node]
    is_nested: bool


class PromptRow(NamedTuple):
    records: Sequence[PromptRecord]
    nodes: Sequence[Node]


Row = StepRow | PromptRow


def is_notable(node: Node) -> bool:
    return bool(node.off_goal or node.dead or node.warnings)


def tree_rows(tree: Tree, *, fold: bool) -> list[Row]:
    if not fold or (not tree.prompts and len(tree.nodes) <= _MAX_UNFOLDED):
        return list(_rows(tree, Folding.NONE))
    *lighter, heaviest = list(Folding)[1 : None if tree.prompts else Folding.HIDDEN]  # The last two concern prompts.
    for folding in lighter:
        if len(rows := list(islice(_rows(tree, folding), _MAX_ROWS + 1))) <= _MAX_ROWS:
            return rows
    return list(_rows(tree, heaviest))


def _rows(tree: Tree, folding: Folding) -> Iterator[Row]:
    """A prompt's steps are drawn together, also where another task's came between them."""
    records = {it.number: it for it in tree.prompts}
    by_prompt: dict[int | None, list[Node]] = defaultdict(list)
    for node in tree.nodes:
        by_prompt[node.prompt].append(node)

    def is_shown(node: Node) -> bool:
        if node.prompt:
            return node is by_prompt[node.prompt][0]
        is_minor = folding >= Folding.HIDDEN or node.work.cause in _BEFORE_WORK
        return not (records and folding and is_minor) or is_notable(node)

    def is_quiet(node: Node) -> bool:
        return bool(node.prompt) and not any(map(is_notable, by_prompt[node.prompt]))

    def key(node: Node) -> Hashable:
        return "quiet" if folding is Folding.PROMPTS and is_quiet(node) else node.prompt

    unprompted = _groups(by_prompt[None], folding, tree)
    first_steps = {group[0].step: group for group in unprompted}
    for prompt, (*nodes,) in groupby(filter(is_shown, tree.nodes), key):
        if not prompt:
            yield from (StepRow(first_steps[it.step], False) for it in nodes if it.step in first_steps)
            continue
        own = [it for first in nodes for it in by_prompt[first.prompt]]
        yield PromptRow([records[it.prompt] for it in nodes if it.prompt], own)
        if not folding or len(records) == 1 or not is_quiet(nodes[0]):
            groups = _groups(own, folding, tree)
            yield from (StepRow(it, True) for it in groups if folding < Folding.HIDDEN or is_notable(it[0]))


def _groups(nodes: Sequence[Node], folding: Folding, tree: Tree) -> Iterator[list[Node]]:
    """Group the nodes into rows. A branch is drawn whole, where it begins."""

    def key(node: Node) -> object:
        work = node.work
        if node.branch:
            return "branch", node.branch
        if work.cause in _BEFORE_WORK:
            return work.step
        paths = {it.path for it in work.files} if by_file else None
        return paths, node.dead, node.warnings, node.distance is None, work.cause, gaps.get(work.step)

    by_file = folding is Folding.SAME_FILE
    # Steps without a prompt share no row if a prompt's steps came between them.
    gaps = {node.step: node.step - n for n, node in enumerate(nodes) if not node.prompt} if tree.prompts else {}
    ordered = sorted(nodes, key=lambda node: node.branch or node.work.step)
    return (list(group) for _, group in groupby(ordered, key)) if folding else ([node] for node in ordered)
