"""A function's life."""

from collections.abc import Sequence

from driftctl.history.trace import FunctionHistory
from driftctl.model.changes import ChangeType
from driftctl.views import json
from driftctl.views.diff import FATE_STYLES, describe_function
from driftctl.views.formatting import command_line
from driftctl.views.terminal import Terminal


def show_life(terminal: Terminal, life: FunctionHistory, store: Sequence[str]) -> None:
    width = len(str(life.events[-1].step))
    for position, event in enumerate(life.events):
        is_back = position and event.change_type is ChangeType.ADDED
        terminal.line(
            f"step {event.step:>{width}}  ",
            (f"{event.change_type:<10}", FATE_STYLES[event.change_type]),
            describe_function(event.before, event.after),
            "  (back again)" if is_back else "",
            ("  (or in a pruned step before it)" if event.step in life.gaps else "", "dim"),
        )
    last = life.events[-1]
    if last.before and not last.after:
        name = f"{last.before.qualified}:{last.before.start_line}"
        words = [
            "show",
            "--step",
            str(life.gaps.get(last.step, last.step - 1)),
            "--function",
            name,
            "--",
            f":/{last.before.path}",
        ]
        terminal.line("To see its last version: ", (command_line([*store, *words]), "bold"))


def life_document(life: FunctionHistory) -> json.Document:
    return {
        "function": json.function(life.now),
        "events": [
            {
                "step": it.step,
                "change": it.change_type,
                "follows_pruned": it.step in life.gaps,
                "before": json.function(it.before),
                "after": json.function(it.after),
            }
            for it in life.events
        ],
    }
