"""What `restore --function` gave back, and what the function now lacks."""

from driftctl.text.words import shortened
from driftctl.views import documents, restores
from driftctl.views.terminal import Terminal
from driftctl.workflows.function_restore import FunctionRestoration


def show_restoration(terminal: Terminal, result: FunctionRestoration, undo: str | None, *, dry_run: bool) -> None:
    function, files = result.function, result.restoration
    what = f"{function.qualified} from step {files.source} to {function.path}:{function.start_line}"
    if not files.changes:
        terminal.line(f"Nothing to restore: {function.qualified} in {function.path} is as step {files.source} has it.")
    elif dry_run:
        terminal.line(f"Would restore {what}. Nothing was changed.")
    else:
        terminal.line(f"Restored {what}, as step {files.step}.")
    if result.replaced and result.replaced.name != function.name:
        terminal.line(f"It takes the place of {result.replaced.qualified}, its later name. Check what calls that.")
    if result.left:
        terminal.line(f"It had become {result.left.qualified} in {result.left.path}, which is left as it is.")
    for container in result.rebuilt:
        terminal.line(f"{container} was gone, and comes back with nothing else in it.")
    for name, statement in result.missing_imports:
        lack = (
            f"It uses {name}, which {function.path} does not import" if name else "It may need an import that is gone"
        )
        terminal.line((f"{lack}: ", "yellow"), shortened(statement, 160))
    for name in result.missing_functions:
        terminal.line((f"It calls {name}, which is not in {function.path}.", "yellow"))
    if undo:
        terminal.line("To undo: ", (undo, "bold"))


def restoration_document(result: FunctionRestoration, undo: str | None, *, dry_run: bool) -> documents.Document:
    return restores.restoration_document(result.restoration, undo, dry_run=dry_run) | {
        "function": documents.function(result.function),
        "replaced": documents.function(result.replaced),
        "rebuilt": result.rebuilt,
        "missing_imports": [it._asdict() for it in result.missing_imports],
        "missing_functions": result.missing_functions,
    }
