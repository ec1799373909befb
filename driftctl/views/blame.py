"""Shows who wrote each line of a file."""

from itertools import groupby

from driftctl.history.blame import Blame, BlamedLine
from driftctl.model.steps import Cause
from driftctl.text.phrases import shortened, truncated
from driftctl.views.terminal import Terminal

_MAX_ACTOR_WIDTH = 12


def show_blame(terminal: Terminal, blame: Blame) -> None:
    """Label each line with its step and its prompt or actor, and then say what each prompt asked for."""
    if not blame.lines:
        return
    step_width = max(len("step"), *(len(str(it.step.number)) for it in blame.lines if it.step), 0)
    label_width, line_width = max(len(_label(it)) for it in blame.lines), len(str(blame.lines[-1].line))
    terminal.line((f"{'step':>{step_width}}  by", "dim"))
    for label, group in groupby(blame.lines, lambda it: (it.step.number if it.step else "-", _label(it))):
        for position, line in enumerate(group):
            origin = f"{label[0]:>{step_width}}  {label[1]:<{label_width}}"
            number, text = f"  {line.line:>{line_width}}  ", line.text.expandtabs(4)
            if terminal.is_interactive:
                text = truncated(text, terminal.width - len(origin) - len(number))
            terminal.line((origin, "dim" if position else "cyan"), (number, "dim"), text)
    if blame.prompts:
        terminal.line()
    for prompt, text in blame.prompts.items():
        actors = ", ".join(sorted({it.actor for it in blame.lines if it.prompt == prompt and it.actor}))
        name, by = f"prompt {prompt:<{len(str(max(blame.prompts)))}}  ", f"  ({actors})" if actors else ""
        terminal.line((name, "cyan"), shortened(text, max(20, terminal.width - len(name) - len(by))), (by, "dim"))


def blame_document(blame: Blame) -> dict[str, list[dict[str, object]]]:
    return {"lines": [vars(line) | {"step": line.step and line.step.number} for line in blame.lines]}


def _label(line: BlamedLine) -> str:
    if not line.step:
        return "unrecorded"
    if line.step.pruned:
        return "or earlier"
    if line.prompt:
        return f"prompt {line.prompt}"
    if line.step.cause in (Cause.BASELINE, Cause.RESTORE, Cause.SETUP, Cause.UNSEEN):
        return line.step.cause.value
    return truncated(line.actor or "", _MAX_ACTOR_WIDTH)
