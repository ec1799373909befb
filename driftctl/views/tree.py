"""Draws the goal tree in the terminal. It is legible without color."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from rich.cells import cell_len, set_cell_size

from driftctl.model.calls import Outcome
from driftctl.model.goal import Node, Tree
from driftctl.text.decoding import printable
from driftctl.text.lines import consecutive_ranges
from driftctl.text.phrases import counted, plural
from driftctl.views.formatting import money, total_cost
from driftctl.views.goal import NO_GOAL
from driftctl.views.terminal import Span, Terminal

MAX_TERMINAL_STEPS = 50
_MAX_UNFOLDED = 24
"""A tree of up to this many steps fits a screen, and is not folded."""
_MIN_FOLD = 3
_SIGNS = {"added": "+", "removed": "-", "modified": "~", "renamed": "→", "moved": "→"}
_CHECKS = {Outcome.PASS: "✓ green", Outcome.FAIL: "failing"}


def show_tree(terminal: Terminal, tree: Tree, *, limit: int | None, fold: bool) -> None:
    if tree.goal:
        terminal.line(("Goal: ", "bold"), _truncate(tree.goal.title, terminal.width - 6))
    else:
        terminal.line(NO_GOAL)
    if not tree.nodes:
        terminal.line("No step has been made under it yet. --all shows the earlier ones.")
        return
    nodes = tree.nodes[-limit:] if limit else tree.nodes
    table = _Table(terminal, tree, nodes)
    table.heading()
    if len(nodes) < len(tree.nodes):
        terminal.line((f"┆   {counted(len(tree.nodes) - len(nodes), 'earlier step')}: --all shows them", "dim"))
    for group in _row_groups(nodes, tree) if fold and len(nodes) > _MAX_UNFOLDED else ([node] for node in nodes):
        table.row(group)
    _show_requirements(terminal, tree)
    _show_totals(terminal, tree)


def _row_groups(nodes: Sequence[Node], tree: Tree) -> Iterator[Sequence[Node]]:
    """Yield the nodes of each row. Similar consecutive steps share a row, after the first of them."""

    def key(node: Node) -> object:
        is_empty = node.distance is None and not node.work.files
        is_notable = node.warnings or is_empty or node.step in (tree.last_green, nodes[-1].step)
        return node.step if is_notable else (node.branch, node.dead, node.work.session)

    for _, (first, *rest) in groupby(nodes, key):
        yield [first]
        yield from [rest] if len(rest) >= _MIN_FOLD else ([node] for node in rest)


class _Table:
    def __init__(self, terminal: Terminal, tree: Tree, nodes: Sequence[Node]) -> None:
        self._terminal = terminal
        self._tree = tree
        self._branch: int | None = None
        self._named: set[int] = set()
        self._step_width = max(4, len(str(nodes[-1].step)))
        total = sum(node.cost_usd or 0 for node in nodes) if len(nodes) > _MAX_UNFOLDED else 0
        self._cost_width = max(len(money(total or None)), *(len(money(node.cost_usd)) for node in nodes))
        available = terminal.width - (self._step_width + 13 + (self._cost_width and self._cost_width + 1))
        longest_reason = max(cell_len("; ".join(_remarks(node))) for node in nodes)
        longest_change = max(6, *(cell_len(_change_text(node, available)) for node in nodes))
        self._change_width = min(longest_change, max(available // 2, available - longest_reason))
        self._why_width = available - self._change_width

    def heading(self) -> None:
        self._terminal.line((f"{'step':>{self._step_width + 4}} dist  {'change':<{self._change_width}}  why", "dim"))

    def row(self, group: Sequence[Node]) -> None:
        node = group[0]
        style = "red" if node.dead else "yellow" if node.off_goal else "green"
        resumes = node.branch in self._named and node.branch != self._branch
        if node.branch and node.branch not in self._named:
            self._named.add(node.branch)
            name = self._tree.branch_names.get(node.branch, "")
            origin = "" if node.branch == node.step else f" (from step {node.branch})"
            self._terminal.line("├─╮ ", (_truncate(f"off goal: {name}{origin}", self._terminal.width - 4), "yellow"))
        self._branch = node.branch
        prefix = "│ " if node.branch and not resumes else "├─" if node.dead or resumes else ""
        if resumes and not node.dead:  # The branch's heading is further up, so name the branch first.
            node = replace(node, reasons=(node.reasons[-1], *node.reasons[:-1]))
        cost = f" {money(total_cost(group)):>{self._cost_width}}"
        mark = "┆" if len(group) > 1 else "✗" if node.dead else "○" if node.off_goal else "●"
        self._terminal.line(prefix, (f"{mark:<{4 - len(prefix)}}", style), *self._cells(node, group, style), cost)

    def _cells(self, node: Node, group: Sequence[Node], style: str) -> list[Span]:
        if len(group) > 1:
            return [(_cell(_fold_text(group), self._step_width + self._change_width + self._why_width + 9), "dim")]
        return [
            (f"{node.step:>{self._step_width}}", "bold"),
            (f"{'' if node.distance is None else node.distance:>5}  ", style),
            _cell(_change_text(node, self._change_width), self._change_width),
            (f"  {_cell(_reason_text(node, self._why_width), self._why_width)}", "yellow" if node.warnings else "dim"),
        ]


def _fold_text(group: Sequence[Node]) -> str:
    first = group[0]
    on_goal = "" if first.distance is None else "on goal "
    state = "thrown away " if first.dead else "off goal " if first.off_goal else on_goal
    paths = list({file.path for node in group for file in node.work.files})
    where = paths[0] if len(paths) == 1 else counted(len(paths), "file")
    return f"{first.step}-{group[-1].step}: {len(group)} more steps {state}in {where}"


def _show_requirements(terminal: Terminal, tree: Tree) -> None:
    if not tree.requirements:
        return
    terminal.line(("Requirements", "bold"))
    width = min(max(cell_len(item.text) for item, _ in tree.requirements), terminal.width - 36)
    for number, (item, steps) in enumerate(tree.requirements, 1):
        spans = ", ".join(f"{it.start}-{it[-1]}" if len(it) > 1 else str(it.start) for it in consecutive_ranges(steps))
        served: Span = _truncate(f"{plural('step', len(steps))} {spans}", terminal.width - width - 11)
        if not steps:
            served = ("ticked, but no step" if item.done else "no step yet", "yellow")
        terminal.line(f"{number:>3} [{'x' if item.done else ' '}] {_cell(item.text, width)}  ", served)


def _show_totals(terminal: Terminal, tree: Tree) -> None:
    def total(nodes: Sequence[Node], usd: float | None) -> str:
        return counted(len(nodes), "step") + (f", {money(usd)}" if usd else "")

    off_goal = f"Off goal: {total([it for it in tree.nodes if it.off_goal], tree.off_goal_usd)} · " if tree.goal else ""
    thrown_away = total([it for it in tree.nodes if it.dead], tree.thrown_away_usd)
    terminal.line((f"{off_goal}Thrown away: {thrown_away}", "bold"))
    if tree.last_green:
        terminal.line((f"A check last passed at step {tree.last_green}.", "bold"))
    caveats = ["distance is a heuristic"] if tree.goal else []
    caveats += ["spend is an estimate"] if any(it.cost_usd for it in tree.nodes) else []
    if caveats:
        terminal.line((", and ".join(caveats).capitalize() + ".", "dim"))


def _change_text(node: Node, width: int) -> str:
    """Return the step's main file, with as many details as fit."""
    if not node.work.files:
        return ""
    main, *others = node.work.files
    path = printable(main.path)
    if cell_len(path) > width:
        while cell_len(path) >= width and path:
            path = path[1:]
        return f"…{path}"
    functions = [f"{_SIGNS[change_type]} {name}" for change_type, name in main.functions[:1]]
    details = [main.status] if main.status in ("deleted", "renamed") else functions
    more = [f"+{counted(len(others), 'file')}"] if others else []
    choices = ([path, *details, *more], [path, *more], [path, *details], [path])
    return next(text for parts in choices if cell_len(text := printable("  ".join(parts))) <= width)


def _remarks(node: Node) -> list[str]:
    check = [_CHECKS[node.check]] if node.check in _CHECKS else []
    flags = [*(f"! {kind}" for kind in node.warnings), *check]
    return [*node.reasons[:1], *flags, *node.reasons[1:]] if node.dead else [*flags, *node.reasons]


def _reason_text(node: Node, width: int) -> str:
    """Join as many whole remarks as fit."""
    text, *others = map(printable, _remarks(node))
    for remark in others:
        shorter = (remark, remark.partition(":")[0], remark.partition(",")[0])
        text = next((longer for it in shorter if cell_len(longer := f"{text}; {it}") <= width), text)
    while cell_len(text) > width and ', "' in text:
        text = text.rpartition(', "')[0]
    return text


def _truncate(text: str, width: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"


def _cell(text: str, width: int) -> str:
    return set_cell_size(_truncate(text, width), width)
