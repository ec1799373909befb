"""What `show` and `restore` gave back."""

import base64
from collections.abc import Sequence

from driftctl.model.steps import Status
from driftctl.text.decoding import printable
from driftctl.text.words import counted
from driftctl.views import documents
from driftctl.views.steps import show_changes
from driftctl.views.terminal import Terminal
from driftctl.views.wording import command_line
from driftctl.workflows.restore import Restoration, Shown

_LISTED = 20
_NAMED_IN_UNDO = 8


def shown_document(shown: Shown) -> documents.Document:
    try:
        content, encoding = shown.content.decode(), "utf-8"
    except UnicodeDecodeError:
        content, encoding = base64.b64encode(shown.content).decode(), "base64"
    return {
        "step": shown.step,
        "path": shown.path,
        "content": content,
        "encoding": encoding,
        "stale": bool(shown.stale),
    }


def undo_command(result: Restoration, store: Sequence[str]) -> str | None:
    if not result.step:
        return None
    delete = ["--delete"] if any(change.status is Status.ADDED for change in result.changes) else []
    paths = [f":/{change.path}" for change in result.changes]
    if len(paths) > _NAMED_IN_UNDO:
        paths = sorted({f":/{change.path.partition('/')[0]}" for change in result.changes})
    return command_line([*result.repo_option, *store, "restore", "--step", str(result.backup), *delete, "--", *paths])


def show_restoration(terminal: Terminal, result: Restoration, undo: str | None, *, dry_run: bool) -> None:
    files = counted(len(result.changes), "file")
    if dry_run and result.changes:
        terminal.line(f"Would restore {files} from step {result.source}. Nothing was changed.")
    elif result.changes:
        terminal.line(
            f"Restored {'only ' if result.is_partial else ''}{files} from step {result.source}, as step {result.step}."
        )
    elif not result.is_partial:
        terminal.line(f"Nothing to restore: the files are as step {result.source} has them.")
    show_changes(terminal, result.changes, "  ", None if dry_run else _LISTED)
    if result.spared:
        terminal.line(f"Kept {counted(len(result.spared), 'file')} added since. --delete removes such files.")
    if undo:
        terminal.line("To undo: ", (undo, "bold"))


def warn_of_restoration(terminal: Terminal, result: Restoration) -> None:
    for path, reason in result.left.items():
        terminal.warn(f"{printable(path)} is left as it is, because it cannot be backed up: {reason}.")
    for path, reason in result.stale.items():
        if path not in result.left:
            terminal.warn(
                f"{printable(path)} is stale: step {result.source} skipped it ({reason}), and holds an older version."
            )
    for path in result.narrowed:
        terminal.warn(f"{printable(path)} keeps its stricter permissions.")


def restoration_document(result: Restoration, undo: str | None, *, dry_run: bool) -> documents.Document:
    return {
        "from_step": result.source,
        "backup_step": result.backup,
        "step": result.step,
        "dry_run": dry_run,
        "complete": not result.is_partial,
        "changes": [documents.change(it) for it in result.changes],
        "stale": documents.skipped(result.stale),
        "left": documents.skipped(result.left),
        "kept": result.spared,
        "undo": undo,
    }
