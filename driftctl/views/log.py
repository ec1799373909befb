"""Shows the list of steps, under their sessions and prompts."""

from collections.abc import Sequence

from driftctl.model.prompts import Spend
from driftctl.model.steps import Cause
from driftctl.project.log import LoggedStep
from driftctl.text.costs import missing_price, short_cost
from driftctl.text.phrases import counted, shortened
from driftctl.views import json
from driftctl.views.cells import clip, one_line
from driftctl.views.formatting import call_text, iso_time, local_time, prompt_text
from driftctl.views.steps import show_changes
from driftctl.views.terminal import Terminal


def show_log(terminal: Terminal, steps: Sequence[LoggedStep], *, is_unfiltered: bool) -> None:
    """Print the steps. `is_unfiltered` is false if their changes have been filtered by path."""
    width, session, prompt = len(str(steps[-1].step.number)), None, None
    for logged in steps:
        step = logged.step
        if step.pruned:
            first, last = step.previous + 1, step.number - 1
            pruned = f"Step {last} was" if step.pruned == 1 else f"Steps {first} to {last} were"
            terminal.line((f"{pruned} pruned, and folded into step {step.number}", "dim"))
        if step.session != session:
            terminal.line((f"Session {step.session}", "bold"))
            session, prompt = step.session, None
        if logged.prompt and logged.prompt != prompt:
            heading = f"Prompt {(prompt := logged.prompt).number}  "
            terminal.line((heading, "bold cyan"), clip(prompt_text(prompt), terminal.width - len(heading)))
        elif prompt and not logged.prompt:
            terminal.line(("No prompt", "dim"))
            prompt = None
        cause = step.head[:10] if step.cause is Cause.REPLAY and step.head else step.cause
        lines = "+{} -{}".format(*logged.lines) if logged.lines and any(logged.lines) else ""
        who = shortened(step.subject, 44 - len(lines)) if step.subject else step.actor
        remarks, call = [who, lines, short_cost(logged.spend)], logged.call
        if call and [call.summary] == [it.path for it in logged.changes]:  # Its file is named below.
            remarks, call = [*remarks, shortened(call.tool, 20)], None
        terminal.line(
            (f"{step.number:>{width + 2}}", "bold"),
            (f"  {local_time(step.time)}  ", "dim"),
            cause,
            *((f"  [{label}]", "magenta") for label in logged.labels),
            *(f"  {remark}" for remark in remarks if remark),
        )
        indent = " " * (width + 4)
        if call:
            terminal.line(indent, (clip(one_line(call_text(call)), terminal.width - len(indent)), "dim"))
        if not step.previous and is_unfiltered:
            terminal.line(indent, counted(logged.files, "file"))
        else:
            show_changes(terminal, logged.changes, indent)
    unpriced = [it.spend for it in steps if it.spend.unpriced_tokens]
    models = tuple(sorted({model for it in unpriced for model in it.unpriced_models}))
    if note := missing_price(Spend(unpriced_tokens=sum(it.unpriced_tokens for it in unpriced), unpriced_models=models)):
        terminal.line((note, "dim"))


def log_document(steps: Sequence[LoggedStep]) -> json.Document:
    return {"steps": [_step_document(logged) for logged in steps]}


def _step_document(logged: LoggedStep) -> json.Document:
    step = logged.step
    return {
        "step": step.number,
        "session": step.session,
        "time": iso_time(step.time),
        "label": logged.labels[-1] if logged.labels else None,
        "labels": logged.labels,
        "actor": step.actor,
        "head": step.head,
        "subject": step.subject,
        "changes": [json.change(change) for change in logged.changes],
        "cost_usd": logged.spend.usd,
        "tokens": logged.spend.tokens,
        "cause": step.cause,
        "prompt": logged.prompt and logged.prompt.number,
        "command": logged.call and call_text(logged.call),
        "added": logged.lines and logged.lines[0],
        "removed": logged.lines and logged.lines[1],
        "pruned_before": step.pruned,
    }
