"""Shows the result of `restore --function`."""

from driftctl.history.restore_function import FunctionRestoration
from driftctl.text.phrases import shortened
from driftctl.views import json
from driftctl.views.restore import restoration_document
from driftctl.views.terminal import Terminal


def show_function_restoration(
    terminal: Terminal, result: FunctionRestoration, undo: str | None, *, dry_run: bool
) -> None:
    function, files = result.function, result.restoration
    what = f"{function.qualified} from step {files.source} to {function.path}:{function.start_line}"
    if not files.changes:
        terminal.line(f"Nothing to restore: {function.qualified} in {function.path} is as step {files.source} has it.")
    elif dry_run:
        terminal.line(f"Would restore {what}. Nothing was changed.")
    else:
        terminal.line(f"Restored {what}, as step {files.step}.")
    if (replaced := result.replaced) and files.changes:
        place = f"{replaced.path}:{replaced.start_line}-{replaced.end_line}"
        renamed = ", to which it was renamed. Check the callers" if replaced.name != function.name else ""
        terminal.line(f"It replaces {replaced.qualified} at {place}{renamed}.")
    if later := result.later_version:
        terminal.line(f"{later.qualified} in {later.path} may be a later version of it, and is left as it is.")
    for container in result.rebuilt:
        terminal.line(f"{container} was gone, so it is recreated with only this function in it.")
    for name, statement in result.missing_imports:
        text = f"uses {name}, which {function.path} does not import" if name else "may need an import that is gone"
        terminal.line((f"It {text}: ", "yellow"), shortened(statement, 160))
    for name in result.missing_functions:
        terminal.line((f"It calls {name}, which is not in {function.path}.", "yellow"))
    if undo:
        terminal.line("To undo: ", (undo, "bold"))


def function_restoration_document(result: FunctionRestoration, undo: str | None, *, dry_run: bool) -> json.Document:
    return restoration_document(result.restoration, undo, dry_run=dry_run) | {
        "function": json.function(result.function),
        "replaced": json.function(result.replaced),
        "later_version": json.function(result.later_version),
        "rebuilt": result.rebuilt,
        "missing_imports": [it._asdict() for it in result.missing_imports],
        "missing_functions": result.missing_functions,
    }
