"""Shows the goal."""

from driftctl.drift.goal_timeline import SET_BY_COMMAND
from driftctl.model.goal import Goal
from driftctl.views.terminal import Terminal

NO_GOAL = 'No goal. Write GOAL.md, or run `driftctl goal set "…"`.'


def show_goal(terminal: Terminal, goal: Goal | None) -> None:
    if not goal:
        terminal.line(NO_GOAL)
        return
    for line in goal.text.split("\n"):
        terminal.line((line, "bold" if line == goal.title else ""))
    for number, item in enumerate(goal.requirements, 1):
        terminal.line(f"  {number}. [{'x' if item.done else ' '}] {item.text}")
    for name, items in (("Scope", goal.scope), ("Done when", goal.done_when), ("Not part of the task", goal.not_part)):
        if items:
            terminal.line((f"{name}: ", "bold"), ", ".join(items))
    terminal.line(("Set with `driftctl goal set`" if goal.source == SET_BY_COMMAND else f"From {goal.source}", "dim"))
