"""Draws the goal tree in the terminal. It is legible without color."""

import textwrap
from collections.abc import Sequence
from statistics import median_low

from rich.cells import cell_len

from driftctl.model.calls import Outcome
from driftctl.model.goal import Node, Tree
from driftctl.system.paths import basename
from driftctl.text.costs import full_cost, missing_price, short_cost
from driftctl.text.decoding import printable
from driftctl.text.lines import consecutive_ranges
from driftctl.text.phrases import counted, plural, prompt_title
from driftctl.views.cells import cell, clip
from driftctl.views.formatting import CHECK_STYLES, check_state_text, money, prompt_text, total_cost
from driftctl.views.goal import NO_GOAL
from driftctl.views.terminal import Span, Terminal
from driftctl.views.tree_rows import PromptRow, Row, StepRow, tree_rows

MAX_TERMINAL_ROWS = 100
_MAX_STEPS_WIDTH = 11
_MIN_REASON_WIDTH = 12
"""With less room than this, reasons are left out."""
_SIGNS = {"added": "+", "removed": "-", "modified": "~", "renamed": "→", "moved": "→"}
_CHECKS = {Outcome.PASS: "✓ green", Outcome.FAIL: "failing"}


def show_tree(terminal: Terminal, tree: Tree, *, limit: int | None, fold: bool) -> None:
    if tree.goal and not tree.goal.is_from_request:
        terminal.line(("Goal: ", "bold"), clip(tree.goal.title, terminal.width - 6))
    elif len(tree.prompts) > 1:
        terminal.line(("Goal: ", "bold"), "what each prompt asked for")
    elif tree.is_measured:
        text = tree.prompts[0].prompt.text if tree.prompts else tree.goal.title if tree.goal else ""
        terminal.line(("Goal: ", "bold"), clip(prompt_title(text), terminal.width - 6))
    else:
        terminal.line(NO_GOAL)
    if not tree.nodes:
        terminal.line("No step has been made under it yet. --all shows the earlier ones.")
        return
    rows = tree_rows(tree, fold=fold)
    shown = rows[-limit:] if limit else rows
    if tree.earlier_steps:
        earlier = counted(tree.earlier_steps, "earlier step")
        terminal.line((f"┆ {earlier}, not counted below: --all shows them", "dim"))
    if len(shown) < len(rows):
        terminal.line((f"┆ {counted(len(rows) - len(shown), 'earlier row')}: --all shows them", "dim"))
    table = _Table(terminal, tree, shown)
    for row in shown:
        table.prompt_row(row) if isinstance(row, PromptRow) else table.step_row(row)
    _show_requirements(terminal, tree)
    _show_totals(terminal, tree, is_folded=sum(isinstance(it, StepRow) for it in rows) < len(tree.nodes) - 1)


class _Table:
    def __init__(self, terminal: Terminal, tree: Tree, rows: Sequence[Row]) -> None:
        self._terminal = terminal
        self._tree = tree
        self._branch: int | None = None
        steps, prompts = (
            [it for it in rows if isinstance(it, StepRow)],
            [it for it in rows if isinstance(it, PromptRow)],
        )
        self._costs = {it.nodes[0].step: _cost(it) for it in steps}
        self._labels = {it.nodes[0].step: _step_label(it.nodes) for it in steps}
        self._cost_width = max((len(it) + 1 for it in (*self._costs.values(), *map(_cost, prompts)) if it), default=0)
        self._number_width = max((len(_prompt_numbers(it)) for it in prompts), default=0)
        self._count_width = max((len(counted(len(it.nodes), "step")) for it in prompts), default=0)
        self._check_width = max((len(check_state_text(it.records[-1])) for it in prompts), default=0)
        self._mark_width = 6 if any(it.is_nested for it in steps) else 4
        self._steps_width = max(map(len, self._labels.values()), default=0)
        available = max(12, terminal.width - self._mark_width - self._steps_width - 8 - self._cost_width)
        self._remarks = {it.nodes[0].step: _remarks(it) for it in steps}
        self._changes = {it.nodes[0].step: _change_texts(it.nodes) for it in steps}
        longest_reason = max((cell_len("; ".join(it)) for it in self._remarks.values()), default=0)
        longest_change = max((cell_len(it[0]) for it in self._changes.values()), default=0)
        self._change_width = min(longest_change, max(available * 3 // 5, available - longest_reason))
        self._why_width = available - self._change_width

    def prompt_row(self, row: PromptRow) -> None:
        record, is_one = row.records[-1], len(row.records) == 1
        text = prompt_text(record.prompt) if is_one else f"{len(row.records)} prompts with nothing to report"
        has_verdict = any(it.distance is not None for it in row.nodes)
        widths = (self._number_width + 4, self._count_width + 2, self._check_width + 2, self._cost_width)
        self._terminal.line(
            ("● ", "green") if has_verdict else ("◌ ", "dim"),
            (f"{_prompt_numbers(row):>{self._number_width}}  ", "bold"),
            (cell(text, max(8, self._terminal.width - sum(widths))), "" if is_one else "dim"),
            f"{counted(len(row.nodes), 'step'):>{self._count_width + 2}}",
            (f"{check_state_text(record):>{self._check_width + 2}}", CHECK_STYLES.get(record.check_state, "dim")),
            f"{_cost(row):>{self._cost_width}}",
        )

    def step_row(self, row: StepRow) -> None:
        nodes, first, indent = row.nodes, row.nodes[0], "│ " * row.is_nested
        is_dead = all(it.dead for it in nodes)
        style = "red" if is_dead else "yellow" if first.off_goal else "dim" if first.distance is None else "green"
        mark = "✗" if is_dead else "○" if first.off_goal else "◌" if first.distance is None else "●"
        prefix = "├─" if first.branch or is_dead else ""
        label, steps = self._labels[first.step], self._tree.branches.get(first.branch or 0, ())
        if first.branch and (len(steps) > len(nodes) or label != _ranges(steps)):
            prefix = "│ "
            if first.branch != self._branch:
                self._branch_heading(indent, first.branch, steps)
        self._branch = first.branch
        distances = [it.distance for it in nodes if it.distance is not None]
        change, width = self._change(nodes), self._change_width + self._why_width + 2
        change = cell(change, max(self._change_width, cell_len(change)))
        room = width - cell_len(change) - 2
        reason = (
            _reason_text(self._remarks[first.step], room) if room >= min(_MIN_REASON_WIDTH, self._why_width) else ""
        )
        self._terminal.line(
            indent + prefix,
            (f"{mark:<{self._mark_width - len(indent + prefix)}}", style),
            (f"{label:>{self._steps_width}}", "bold"),
            (f"{median_low(distances) if distances else '':>4}  ", style),
            change,
            (cell(f"  {reason}" * bool(reason), room + 2), "yellow" if any(it.warnings for it in nodes) else "dim"),
            f"{self._costs[first.step]:>{self._cost_width}}",
        )

    def _change(self, nodes: Sequence[Node]) -> str:
        """A file's name and a function may take the room of a reason, but not that of a warning."""
        choices = self._changes[nodes[0].step]
        for choice in choices[:-1]:
            if cell_len(choice) <= self._change_width:
                return choice
        flags = max((len(f"! {kind}") + 2 for node in nodes for kind in node.warnings), default=0)
        widest = max(self._change_width, self._change_width + self._why_width + 2 - flags)
        return next((it for it in choices[-2:] if cell_len(it) <= widest), None) or clip(choices[-1], widest)

    def _branch_heading(self, indent: str, branch: int, steps: Sequence[int]) -> None:
        """List all the steps of a branch that one row cannot, because `undo --detour` takes exactly those."""
        text = f"off goal: {self._tree.branch_names[branch]} (steps {_ranges(steps).replace(',', ', ')})"
        for n, line in enumerate(textwrap.wrap(printable(text), max(20, self._terminal.width - 4 - len(indent)))):
            self._terminal.line(indent, "│ │ " if n else "├─╮ ", (line, "yellow"))


def _ranges(numbers: Sequence[int]) -> str:
    return ",".join(f"{it.start}-{it[-1]}" if len(it) > 1 else str(it.start) for it in consecutive_ranges(numbers))


def _step_label(nodes: Sequence[Node]) -> str:
    exact = _ranges([it.step for it in nodes])
    return exact if len(exact) <= _MAX_STEPS_WIDTH else f"{nodes[0].step}…{nodes[-1].step}"


def _prompt_numbers(row: PromptRow) -> str:
    return "-".join(dict.fromkeys(str(it.number) for it in (row.records[0], row.records[-1])))


def _cost(row: Row) -> str:
    if isinstance(row, PromptRow) and len(row.records) == 1:
        return short_cost(row.records[0].spend)
    if isinstance(row, PromptRow):
        costs = [it.spend.usd for it in row.records if it.spend.usd is not None]
        return money(sum(costs)) if len(costs) == len(row.records) else ""
    is_plain = row.is_nested and not (row.nodes[0].off_goal or row.nodes[0].dead)
    return "" if is_plain else money(total_cost(row.nodes))


def _show_requirements(terminal: Terminal, tree: Tree) -> None:
    if not tree.requirements:
        return
    terminal.line(("Requirements", "bold"))
    width = min(max(cell_len(item.text) for item, _ in tree.requirements), terminal.width - 36)
    for number, (item, steps) in enumerate(tree.requirements, 1):
        spans = _ranges(steps).replace(",", ", ")
        served: Span = clip(f"{plural('step', len(steps))} {spans}", terminal.width - width - 11)
        if not steps and tree.earlier_steps:
            served = ("no recent step", "dim")
        elif not steps:
            served = ("ticked, but no step" if item.done else "no step yet", "yellow")
        terminal.line(f"{number:>3} [{'x' if item.done else ' '}] {cell(item.text, width)}  ", served)


def _show_totals(terminal: Terminal, tree: Tree, *, is_folded: bool) -> None:
    def total(name: str, nodes: Sequence[Node], usd: float | None) -> str:
        return f"{name}: {counted(len(nodes), 'step')}" + (f", {money(usd)}" if usd else "")

    off_goal, dead = [it for it in tree.nodes if it.off_goal], [it for it in tree.nodes if it.dead]
    parts = [total("Off goal", off_goal, tree.off_goal_usd)] if tree.is_measured else []
    parts.append(total("Thrown away", dead, tree.thrown_away_usd))
    if unjudged := [it for it in tree.nodes if it.prompt and it.distance is None]:
        parts.append(total("No verdict", unjudged, None))
    terminal.line((" · ".join(parts), "bold"))
    if cost := full_cost(tree.spend):
        terminal.line(f"Spent in all: {cost}")
    if note := missing_price(tree.spend):
        terminal.line((note, "dim"))
    if tree.last_green and not tree.prompts:
        terminal.line((f"A check last passed at step {tree.last_green}.", "bold"))
    if kept := [it.branch for it in off_goal if not it.dead]:
        # `--detour` measures the whole history, and might find other steps than a tree of its end shows.
        steps = _ranges(tree.branches[kept[-1] or 0]).replace(",", " ")
        steps = steps if tree.earlier_steps else f"--detour {kept[-1]}"
        terminal.line("To take a detour back: ", (f"driftctl undo {steps}", "bold"))
    notes = ["Distance, from 0 to 100, is a heuristic."] * any(it.distance is not None for it in tree.nodes)
    if notes := notes + ["--no-fold shows every step."] * is_folded:
        terminal.line((" ".join(notes), "dim"))


def _change_texts(nodes: Sequence[Node]) -> list[str]:
    """Describe the main file and a function, from the longest form to the shortest. A path loses its folders first."""
    files = [it for node in nodes for it in node.work.files]
    if not files:
        return [""]
    main = max(files, key=lambda it: (it.own, it.size))
    paths = list(dict.fromkeys([main.path, *(it.path for it in files)]))
    name, more = basename(main.path), f"  +{counted(len(paths) - 1, 'file')}" if paths[1:] else ""
    changed = sorted([it for file in files if file.path == main.path for it in file.functions], key=_is_modified)
    detail = ""
    if main.status in ("deleted", "renamed"):
        detail = f"  {main.status}"
    elif changed and changed[0] != ("modified", name.partition(".")[0]):
        detail = f"  {_SIGNS[changed[0][0]]} {changed[0][1]}"
    choices = [", ".join(paths)] if 1 < len(paths) < 4 else []
    choices += [it + detail + more for it in (main.path, "/".join(main.path.split("/")[-2:]), name)]
    return [*map(printable, choices), printable(name + more)]


def _is_modified(function: tuple[str, str]) -> bool:
    return function[0] == "modified"


def _remarks(row: StepRow) -> list[str]:
    nodes, first = row.nodes, row.nodes[0]
    check = [_CHECKS[it] for it in [nodes[-1].check] if it in _CHECKS and not row.is_nested]
    flags = [*dict.fromkeys(f"! {kind}" for node in nodes for kind in node.warnings), *check]
    reasons = [_without_prompt(it, first.prompt) for it in first.reasons]
    if len({it.reasons[-1] for it in nodes}) > 1 and len(nodes) > 3 and not (first.off_goal or first.dead):
        reasons = ["no verdict" if first.distance is None else "on goal"]
    if 0 < (dead := sum(it.dead for it in nodes)) < len(nodes):
        reasons = [*reasons[first.dead :], f"{dead} thrown away"]
    return [*reasons[:1], *flags, *reasons[1:]] if dead == len(nodes) else [*flags, *reasons]


def _without_prompt(reason: str, prompt: int | None) -> str:
    """Shorten a reason for a row that stands under its prompt."""
    if reason == f"asked for in prompt {prompt}":
        return "asked for"
    if reason.endswith(f" in prompt {prompt}"):
        return f"{reason.removesuffix(f' prompt {prompt}')} the prompt"
    return "in the previous reply" if reason.endswith(f" the reply before prompt {prompt}") else reason


def _reason_text(remarks: Sequence[str], width: int) -> str:
    """Join as many whole remarks as fit."""
    text, *others = map(printable, remarks)
    for remark in others:
        if cell_len(longer := f"{text}; {remark}") <= width:
            text = longer
    return text
