"""What `undo` took back."""

from dataclasses import replace

from driftctl.text.decoding import printable
from driftctl.text.words import counted
from driftctl.views import documents, restores
from driftctl.views.steps import show_changes
from driftctl.views.terminal import Terminal
from driftctl.workflows.undo import Undoing

_LISTED = 20


def show_undoing(terminal: Terminal, undoing: Undoing, redo: str | None, *, dry_run: bool) -> None:
    result = undoing.restoration
    steps = f"step{'s' * (len(undoing.steps) > 1)} {', '.join(map(str, undoing.steps))}"
    files = counted(len(result.changes), "file")
    if not result.changes:
        terminal.line(f"Nothing to undo: no change of {steps} is left to take back.")
    elif dry_run:
        terminal.line(f"Would undo {steps} in {files}. Nothing was changed.")
    else:
        terminal.line(f"Undid {steps} in {files}, as step {result.step}.")
    show_changes(terminal, result.changes, "  ", None if dry_run else _LISTED)
    if redo:
        terminal.line("To undo this: ", (redo, "bold"))


def warn_of_undoing(terminal: Terminal, undoing: Undoing) -> None:
    restores.warn_of_restoration(terminal, replace(undoing.restoration, spared=()))
    for path in undoing.restoration.spared:
        terminal.warn(f"{printable(path)} is kept: it was there before, and was only not being stored.")


def undoing_document(undoing: Undoing, redo: str | None, *, dry_run: bool) -> documents.Document:
    return {"undone": undoing.steps, **restores.restoration_document(undoing.restoration, redo, dry_run=dry_run)}
