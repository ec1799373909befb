"""A bisection, as it goes and when it ends."""

from driftctl.runner.bisect import LINK_ADVICE, Bisection
from driftctl.runner.bisect_search import Result
from driftctl.runner.subprocess_runner import ProcessResult
from driftctl.text.decoding import printable
from driftctl.toolcalls.excerpts import plain
from driftctl.views import json
from driftctl.views.formatting import command_line
from driftctl.views.steps import show_changes
from driftctl.views.terminal import Terminal

_OUTPUT_LINES = 15


def say_try(terminal: Terminal, step: int, result: Result, ending: ProcessResult) -> None:
    cause = f" ({printable(ending.refusal or f'exit status {ending.exit_status}')})" if ending.exit_status else ""
    terminal.say(f"Step {step}: {result}{cause}")


def show_bisection(terminal: Terminal, it: Bisection) -> None:
    if not it.first_bad:
        later = " Every later step was skipped." if it.last_good != max(it.results) else ""
        terminal.line(f"The command passes at step {it.last_good}, so there is no failure to look for.{later}")
        return
    bad = it.first_bad.number
    if output := plain(it.endings[bad].output).strip("\n").splitlines()[-_OUTPUT_LINES:]:
        terminal.say(
            "\n".join([f"The end of its output at step {bad}:", *(f"  {line[:300]}".expandtabs() for line in output)])
        )
    if it.last_good is None:
        where = "the baseline" if not it.first_bad.previous else "the earliest that it could judge"
        terminal.line((f"The command already fails at step {bad}", "bold"), f", {where}, and passed at no step tried.")
        terminal.line(LINK_ADVICE)
        return
    if len(it.candidates) > 1:
        reasons = dict.fromkeys("skipped" if step in it.results else "pruned" for step in it.candidates[:-1])
        terminal.line(
            (f"The first bad step is one of {it.candidates[0]} to {bad}", "bold"),
            f": all but {bad} were {' or '.join(reasons)}.",
        )
    else:
        commit = f" ({(it.first_bad.head or '')[:10]} {it.first_bad.subject})" if it.first_bad.subject else ""
        terminal.line((f"Step {bad} is the first bad step", "bold"), f"{commit}.")
        show_changes(terminal, it.changes, "  ")
    terminal.line(f"Step {it.last_good} is the last good one. To see what changed:")
    terminal.line("  ", (command_line([*it.store_option, "diff", str(it.last_good), str(bad)]), "cyan"))


def bisection_document(it: Bisection) -> json.Document:
    return {
        "first_bad": it.first_bad and it.first_bad.number,
        "last_good": it.last_good,
        "candidates": it.candidates,
        "head": it.first_bad and it.first_bad.head,
        "changes": [json.change(change) for change in it.changes],
        "tried": [
            {"step": step, "result": result, "exit_status": it.endings[step].exit_status}
            for step, result in it.results.items()
        ],
    }
