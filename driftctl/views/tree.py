"""The tree of steps against the goal, in the terminal. It is legible without colour."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from rich.cells import cell_len, set_cell_size

from driftctl.model.calls import Outcome
from driftctl.model.goal import Node, Tree
from driftctl.text.decoding import printable
from driftctl.text.lines import runs
from driftctl.text.phrases import counted
from driftctl.views.formatting import money
from driftctl.views.goal import NO_GOAL
from driftctl.views.terminal import Span, Terminal

ON_A_TERMINAL = 50
_SHORT = 24
"""Steps. A tree that fits a screen is not folded."""
_FOLDED = 3
_SIGNS = {"added": "+", "removed": "-", "modified": "~", "renamed": "→", "moved": "→"}
_CHECKS = {Outcome.PASS: "✓ green", Outcome.FAIL: "failing"}


def show_tree(terminal: Terminal, tree: Tree, *, limit: int | None, fold: bool) -> None:
    if tree.goal:
        terminal.line(("Goal: ", "bold"), _fitted(tree.goal.title, terminal.width - 6))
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
    for stretch in _stretches(nodes, tree) if fold and len(nodes) > _SHORT else ([node] for node in nodes):
        table.row(stretch)
    _show_requirements(terminal, tree)
    _show_totals(terminal, tree)


def _stretches(nodes: Sequence[Node], tree: Tree) -> Iterator[Sequence[Node]]:
    """Like steps in a row share a line, after the first of them. What raised a warning or last worked stands alone."""

    def kind(node: Node) -> object:
        stands_out = (
            node.warnings
            or (node.distance is None and not node.work.files)
            or node.step in (tree.last_green, nodes[-1].step)
        )
        return node.step if stands_out else (node.branch, node.dead, node.work.session)

    for _, like in groupby(nodes, kind):
        first, *rest = like
        yield [first]
        yield from [rest] if len(rest) >= _FOLDED else ([node] for node in rest)


class _Table:
    def __init__(self, terminal: Terminal, tree: Tree, nodes: Sequence[Node]) -> None:
        self._terminal = terminal
        self._tree = tree
        self._branch: int | None = None
        self._named: set[int] = set()
        self._step_width = max(4, len(str(nodes[-1].step)))
        total = sum(node.cost_usd or 0 for node in nodes) if len(nodes) > _SHORT else 0
        self._cost_width = max(len(money(total or None)), *(len(money(node.cost_usd)) for node in nodes))
        room = terminal.width - (self._step_width + 13 + (self._cost_width and self._cost_width + 1))
        longest_why = max(cell_len("; ".join(_remarks(node))) for node in nodes)
        self._what_width = min(
            max(6, *(cell_len(_what(node, room)) for node in nodes)), max(room // 2, room - longest_why)
        )
        self._why_width = room - self._what_width

    def heading(self) -> None:
        self._terminal.line((f"{'step':>{self._step_width + 4}} dist  {'change':<{self._what_width}}  why", "dim"))

    def row(self, stretch: Sequence[Node]) -> None:
        node = stretch[0]
        style = "red" if node.dead else "yellow" if node.off_goal else "green"
        if node.branch and node.branch not in self._named:
            self._named.add(node.branch)
            self._branch = node.branch
            name = self._tree.branch_names.get(node.branch, "")
            again = "" if node.branch == node.step else f" (from step {node.branch})"
            self._terminal.line("├─╮ ", (_fitted(f"off goal: {name}{again}", self._terminal.width - 4), "yellow"))
        resumes = node.branch is not None and node.branch != self._branch
        self._branch = node.branch
        stem = "│ " if node.branch and not resumes else "├─" if node.dead or resumes else ""
        if resumes and not node.dead:  # Its branch's name is further up, so say first where it belongs.
            node = replace(node, reasons=(node.reasons[-1], *node.reasons[:-1]))
        costs = [it.cost_usd for it in stretch if it.cost_usd is not None]
        cost = f" {money(round(sum(costs), 6) if costs else None):>{self._cost_width}}"
        if len(stretch) > 1:
            width = self._step_width + self._what_width + self._why_width + 9
            summary = set_cell_size(_fitted(_summary(stretch), width), width)
            self._terminal.line(stem, (f"{'┆':<{4 - len(stem)}}", style), (summary, "dim"), cost)
            return
        self._terminal.line(
            stem,
            (f"{'✗' if node.dead else '○' if node.off_goal else '●':<{4 - len(stem)}}", style),
            (f"{node.step:>{self._step_width}}", "bold"),
            (f"{'' if node.distance is None else node.distance:>5}  ", style),
            set_cell_size(_what(node, self._what_width), self._what_width),
            (f"  {set_cell_size(_why(node, self._why_width), self._why_width)}", "yellow" if node.warnings else "dim"),
            cost,
        )


def _summary(stretch: Sequence[Node]) -> str:
    first = stretch[0]
    kind = (
        "thrown away" if first.dead else "off goal" if first.off_goal else "" if first.distance is None else "on goal"
    )
    paths = list(dict.fromkeys(file.path for node in stretch for file in node.work.files))
    where = paths[0] if len(paths) == 1 else counted(len(paths), "file")
    return f"{first.step}-{stretch[-1].step}: " + " ".join(
        filter(None, [f"{len(stretch)} more steps", kind, f"in {where}"])
    )


def _show_requirements(terminal: Terminal, tree: Tree) -> None:
    if not tree.requirements:
        return
    terminal.line(("Requirements", "bold"))
    width = min(max(cell_len(item.text) for item, _ in tree.requirements), terminal.width - 36)
    for number, (item, steps) in enumerate(tree.requirements, 1):
        spans = ", ".join(f"{it.start}-{it[-1]}" if len(it) > 1 else str(it.start) for it in runs(steps))
        served: Span = _fitted(f"step{'s' * (len(steps) > 1)} {spans}", terminal.width - width - 11)
        if not steps:
            served = ("ticked, but no step" if item.done else "no step yet", "yellow")
        terminal.line(
            f"{number:>3} [{'x' if item.done else ' '}] ", set_cell_size(_fitted(item.text, width), width), "  ", served
        )


def _show_totals(terminal: Terminal, tree: Tree) -> None:
    def total(nodes: Sequence[Node], usd: float | None) -> str:
        return counted(len(nodes), "step") + (f", {money(usd)}" if usd else "")

    off_goal = f"Off goal: {total([it for it in tree.nodes if it.off_goal], tree.off_goal_usd)} · " if tree.goal else ""
    terminal.line(
        (f"{off_goal}Thrown away: {total([it for it in tree.nodes if it.dead], tree.thrown_away_usd)}", "bold")
    )
    if tree.last_green:
        terminal.line((f"A check last passed at step {tree.last_green}.", "bold"))
    caveats = ["distance is a heuristic"] * bool(tree.goal) + ["spend is an estimate"] * any(
        it.cost_usd for it in tree.nodes
    )
    if caveats:
        terminal.line((", and ".join(caveats).capitalize() + ".", "dim"))


def _what(node: Node, width: int) -> str:
    """The main file, with as much more as fits."""
    if not node.work.files:
        return ""
    main, *others = node.work.files
    path = printable(main.path)
    if cell_len(path) > width:
        while cell_len(path) >= width and path:
            path = path[1:]
        return f"…{path}"
    details = (
        [main.status]
        if main.status in ("deleted", "renamed")
        else [f"{_SIGNS[fate]} {name}" for fate, name in main.functions[:1]]
    )
    more = [f"+{counted(len(others), 'file')}"] if others else []
    choices = ([path, *details, *more], [path, *more], [path, *details], [path])
    return next(text for parts in choices if cell_len(text := printable("  ".join(parts))) <= width)


def _remarks(node: Node) -> list[str]:
    check = [_CHECKS[node.check]] if node.check in _CHECKS else []
    alerts = [f"! {kind}" for kind in node.warnings]
    return [*node.reasons[:1], *alerts, *check, *node.reasons[1:]] if node.dead else [*alerts, *check, *node.reasons]


def _why(node: Node, width: int) -> str:
    """Whole remarks, as many as fit."""
    text, *others = map(printable, _remarks(node))
    for remark in others:
        shorter = (remark, remark.partition(":")[0], remark.partition(",")[0])
        text = next((longer for it in shorter if cell_len(longer := f"{text}; {it}") <= width), text)
    while cell_len(text) > width and ', "' in text:
        text = text.rpartition(', "')[0]
    return _fitted(text, width)


def _fitted(text: str, width: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"
