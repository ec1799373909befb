"""Shows the progress and the result of `bisect`."""

from driftctl.runner.bisect import LINK_ADVICE, Bisection
from driftctl.runner.bisect_search import Result
from driftctl.runner.subprocess_runner import ProcessResult
from driftctl.text.decoding import printable
from driftctl.toolcalls.excerpts import strip_escapes
from driftctl.views import json
from driftctl.views.formatting import command_line
from driftctl.views.steps import show_changes
from driftctl.views.terminal import Terminal

_MAX_OUTPUT_LINES = 15


def show_attempt(terminal: Terminal, step: int, result: Result, process: ProcessResult) -> None:
    cause = (
        f" ({printable(process.start_error or f'exit status {process.exit_status}')})" if process.exit_status else ""
    )
    terminal.say(f"Step {step}: {result}{cause}")


def show_bisection(terminal: Terminal, bisection: Bisection) -> None:
    if not bisection.first_bad:
        later = " Every later step was skipped." if bisection.last_good != max(bisection.results) else ""
        terminal.line(f"The command passes at step {bisection.last_good}, so there is no failure to look for.{later}")
        return
    first_bad, bad = bisection.first_bad, bisection.first_bad.number
    if output := strip_escapes(bisection.processes[bad].output).strip("\n").splitlines()[-_MAX_OUTPUT_LINES:]:
        terminal.say(f"The end of its output at step {bad}:")
        terminal.say("\n".join(f"  {line[:300]}".expandtabs() for line in output))
    if bisection.last_good is None:
        where = "the earliest that was not skipped" if first_bad.previous else "the baseline"
        terminal.line((f"The command already fails at step {bad}", "bold"), f", {where}, and passed at no step tried.")
        terminal.line(LINK_ADVICE)
        return
    if untested := bisection.candidates[:-1]:
        reasons = " or ".join(dict.fromkeys("skipped" if step in bisection.results else "pruned" for step in untested))
        heading = f"The first bad step is one of {untested[0]} to {bad}"
        terminal.line((heading, "bold"), f": all but {bad} were {reasons}.")
    else:
        commit = f" ({(first_bad.head or '')[:10]} {first_bad.subject})" if first_bad.subject else ""
        terminal.line((f"Step {bad} is the first bad step", "bold"), f"{commit}.")
        show_changes(terminal, bisection.changes, "  ")
    terminal.line(f"Step {bisection.last_good} is the last good one. To see what changed:")
    terminal.line("  ", (command_line([*bisection.store_option, "diff", str(bisection.last_good), str(bad)]), "cyan"))


def bisection_document(bisection: Bisection) -> json.Document:
    return {
        "first_bad": bisection.first_bad and bisection.first_bad.number,
        "last_good": bisection.last_good,
        "candidates": bisection.candidates,
        "head": bisection.first_bad and bisection.first_bad.head,
        "changes": [json.change(change) for change in bisection.changes],
        "tried": [
            {"step": step, "result": result, "exit_status": bisection.processes[step].exit_status}
            for step, result in bisection.results.items()
        ],
    }
