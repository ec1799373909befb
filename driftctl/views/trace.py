"""Shows the history of one function."""

from collections.abc import Sequence

from driftctl.history.trace import FunctionHistory
from driftctl.model.changes import ChangeType
from driftctl.views import json
from driftctl.views.diff import function_spans
from driftctl.views.formatting import command_line
from driftctl.views.terminal import Terminal


def show_function_history(terminal: Terminal, history: FunctionHistory, store: Sequence[str]) -> None:
    last = history.events[-1]
    for position, event in enumerate(history.events):
        note = "  (back again)" if position and event.change_type is ChangeType.ADDED else ""
        gap = "  (or in a pruned step before it)" if event.step in history.gaps else ""
        spans = function_spans(event.change_type, event.before, event.after)
        terminal.line(f"step {event.step:>{len(str(last.step))}}  ", *spans, note, (gap, "dim"))
    if last.before and not last.after:
        step, name = history.gaps.get(last.step, last.step - 1), f"{last.before.qualified}:{last.before.start_line}"
        command = [*store, "show", "--step", str(step), "--function", name, "--", f":/{last.before.path}"]
        terminal.line("To see its last version: ", (command_line(command), "bold"))


def function_history_document(history: FunctionHistory) -> json.Document:
    events = [
        {
            "step": event.step,
            "change": event.change_type,
            "follows_pruned": event.step in history.gaps,
            "before": json.function(event.before),
            "after": json.function(event.after),
        }
        for event in history.events
    ]
    return {"function": json.function(history.now), "events": events}
