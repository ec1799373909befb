"""Shows the history of one function."""

from collections.abc import Sequence

from driftctl.history.trace import Trace
from driftctl.model.changes import ChangeType
from driftctl.views import json
from driftctl.views.diff import function_spans
from driftctl.views.formatting import command_line
from driftctl.views.terminal import Terminal


def show_function_history(terminal: Terminal, history: Trace, store: Sequence[str]) -> None:
    last = history.entries[-1].event
    for position, entry in enumerate(history.entries):
        event = entry.event
        notes = {
            "back again": position and event.change_type is ChangeType.ADDED,
            "by git": entry.by_git,
            "the copy": entry.is_copy,
            f"begun at step {entry.since}": entry.since,
        }
        note = ", ".join(text for text, applies in notes.items() if applies)
        gap = "  (or in a pruned step before it)" if event.step in history.gaps else ""
        spans = function_spans(event.change_type, event.before, event.after)
        terminal.line(f"step {event.step:>{len(str(last.step))}}  ", *spans, note and f"  ({note})", (gap, "dim"))
    if last.before and not last.after:
        step, name = history.gaps.get(last.step, last.step - 1), f"{last.before.qualified}:{last.before.start_line}"
        command = [*store, "show", "--step", str(step), "--function", name, "--", f":/{last.before.path}"]
        terminal.line("To see its last version: ", (command_line(command), "bold"))


def function_history_document(history: Trace) -> json.Document:
    events = [
        {
            "step": event.step,
            "change": event.change_type,
            "follows_pruned": event.step in history.gaps,
            "by_git": entry.by_git,
            "since": entry.since,
            "before": json.function(event.before),
            "after": json.function(event.after),
        }
        for entry in history.entries
        for event in [entry.event]
    ]
    return {"function": json.function(history.now), "events": events}
