"""The goal, and the tree of steps against it."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from driftctl.model.goal import Goal, Node, Tree
from driftctl.text.decoding import printable
from driftctl.text.words import counted
from driftctl.views.terminal import Terminal
from driftctl.views.wording import money

ON_A_TERMINAL = 50
_SIGNS = {"added": "+", "removed": "-", "deleted": "-", "modified": "~", "renamed": "→", "moved": "→"}
_NO_GOAL = 'No goal. Write GOAL.md, or run `driftctl goal set "…"`.'


def show_goal(terminal: Terminal, goal: Goal | None) -> None:
    if not goal:
        terminal.line(_NO_GOAL)
        return
    for line in goal.text.split("\n"):
        terminal.line((line, "bold" if line == goal.title else ""))
    for number, item in enumerate(goal.requirements, 1):
        terminal.line(f"  {number}. [{'x' if item.done else ' '}] {item.text}")
    for name, items in (("Scope", goal.scope), ("Done when", goal.done_when), ("Not part of the task", goal.not_part)):
        if items:
            terminal.line((f"{name}: ", "bold"), ", ".join(items))
    terminal.line((f"From {goal.source}", "dim"))


def show_tree(terminal: Terminal, tree: Tree, *, limit: int | None) -> None:
    if tree.goal:
        terminal.line(("Goal: ", "bold"), _fitted(tree.goal.title, terminal.width - 6))
    else:
        terminal.line(_NO_GOAL)
    if not tree.nodes:
        terminal.line("No step has been made under it yet. --all shows the earlier ones.")
        return
    nodes = tree.nodes[-limit:] if limit else tree.nodes
    if len(nodes) < len(tree.nodes):
        terminal.line((f"│   {counted(len(tree.nodes) - len(nodes), 'earlier step')}: --all shows them", "dim"))
    _show_nodes(terminal, nodes)
    totals = [
        *([f"Off goal: {_total([it for it in tree.nodes if it.off_goal], tree.off_goal_usd)}"] if tree.goal else []),
        f"Thrown away: {_total([it for it in tree.nodes if it.dead], tree.thrown_away_usd)}",
    ]
    terminal.line((" · ".join(totals), "bold"))
    caveats = ["distance is a heuristic"] * bool(tree.goal) + ["spend is an estimate"] * any(
        it.cost_usd for it in nodes
    )
    if caveats:
        terminal.line((", and ".join(caveats).capitalize() + ".", "dim"))


def _total(nodes: Sequence[Node], usd: float | None) -> str:
    return counted(len(nodes), "step") + (f", {money(usd)}" if usd and nodes else "")


def _show_nodes(terminal: Terminal, nodes: Sequence[Node]) -> None:
    step_width = max(4, len(str(nodes[-1].step)))
    cost_width = max(len(money(node.cost_usd)) for node in nodes)
    room = terminal.width - (4 + step_width + 7 + 2 + (cost_width + 1 if cost_width else 0))
    wanted = max(cell_len(_what(node, room)) for node in nodes)
    what_width = min(wanted, max(room * 11 // 20, room - max(cell_len(", ".join(it.reasons)) for it in nodes)))
    why_width = min(room - what_width, max(cell_len("; ".join(node.reasons)) for node in nodes))
    heading = f"{'step':>{step_width + 4}} dist  {set_cell_size('change', what_width)}  why"
    terminal.line((heading, "dim"))
    previous: Node | None = None
    for node in nodes:
        style = "red" if node.dead else "yellow" if node.off_goal else "green"
        goes_on = previous is not None and node.branch is not None and node.branch == previous.branch
        stem = "│ " if goes_on else "├─" if node.dead or node.off_goal else ""
        terminal.line(
            stem,
            (f"{'✗' if node.dead else '○' if node.off_goal else '●':<{4 - len(stem)}}", style),
            (f"{node.step:>{step_width}}", "bold"),
            (f"{'' if node.distance is None else node.distance:>5}  ", style),
            set_cell_size(_what(node, what_width), what_width),
            (f"  {set_cell_size(_why(node, why_width), why_width)}", "dim"),
            f" {money(node.cost_usd):>{cost_width}}",
        )
        previous = node


def _what(node: Node, width: int) -> str:
    """The main file, with as much more as fits."""
    if not node.work.files:
        return ""
    main, *others = node.work.files
    more = f" +{len(others)}" if others else ""
    path = printable(main.path)
    if main.status in ("deleted", "renamed") or not main.functions:
        detail = main.status if main.status in ("deleted", "renamed") else ""
    else:
        detail = printable(f"{_SIGNS[main.functions[0][0]]} {main.functions[0][1]}")
    if cell_len(path + more) > width:
        while cell_len(path + more) >= width and path:
            path = path[1:]
        return f"…{path}{more}"
    left = width - cell_len(path + more) - 2
    return f"{path}{more}  {_fitted(detail, left)}" if detail and left >= min(8, len(detail)) else path + more


def _why(node: Node, width: int) -> str:
    """Whole reasons, as many as fit."""
    text = printable(node.reasons[0])
    for reason in node.reasons[1:]:
        if cell_len(longer := f"{text}; {printable(reason)}") <= width:
            text = longer
    return _fitted(text, width)


def _fitted(text: str, width: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"
