"""Shows the results of `show`, `restore` and `undo`."""

import base64
from collections.abc import Sequence

from driftctl.history.restore import Restoration
from driftctl.history.show import FileAtStep
from driftctl.history.undo import UndoResult
from driftctl.model.steps import Status
from driftctl.system.reporter import Reporter
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted, listed
from driftctl.views import json
from driftctl.views.formatting import command_line, step_list
from driftctl.views.steps import show_changes
from driftctl.views.terminal import Terminal

_MAX_LISTED = 20
_MAX_NAMED = _MAX_UNDO_PATHS = 8


def file_document(file: FileAtStep) -> json.Document:
    try:
        content, encoding = file.content.decode(), "utf-8"
    except UnicodeDecodeError:
        content, encoding = base64.b64encode(file.content).decode(), "base64"
    return {
        "step": file.step,
        "path": file.path,
        "content": content,
        "encoding": encoding,
        "stale": bool(file.stale),
    }


def undo_command(result: Restoration, store: Sequence[str]) -> str | None:
    if not result.step:
        return None
    delete = ["--delete"] if any(change.status is Status.ADDED for change in result.changes) else []
    paths = [f":/{change.path}" for change in result.changes]
    if len(paths) > _MAX_UNDO_PATHS:
        paths = sorted({f":/{change.path.partition('/')[0]}" for change in result.changes})
    return command_line([*result.repo_option, *store, "restore", "--step", str(result.backup), *delete, "--", *paths])


def show_restoration(terminal: Terminal, result: Restoration, undo: str | None, *, dry_run: bool) -> None:
    files = counted(len(result.changes), "file")
    if dry_run and result.changes:
        terminal.line(f"Would restore {files} from step {result.source}. Nothing was changed.")
    elif result.changes:
        only = "only " if result.is_partial else ""
        terminal.line(f"Restored {only}{files} from step {result.source}, as step {result.step}.")
    elif not result.is_partial and not result.kept_existing:
        terminal.line(f"Nothing to restore: the files are as step {result.source} has them.")
    show_changes(terminal, result.changes, "  ", None if dry_run else _MAX_LISTED)
    if result.kept_added:
        terminal.line(f"Kept {counted(len(result.kept_added), 'file')} added since. --delete removes such files.")
    if undo:
        terminal.line("To undo: ", (undo, "bold"))


def warn_of_restoration(reporter: Reporter, result: Restoration) -> None:
    for path, reason in result.not_written.items():
        reporter.warn(f"{printable(path)} is left as it is, because it cannot be backed up: {reason}.")
    for path, reason in result.stale.items():
        if path not in result.not_written:
            cause = f"step {result.source} skipped it ({reason})"
            reporter.warn(f"{printable(path)} is stale: {cause}, and holds an older version.")
    for path in result.narrowed:
        reporter.warn(f"{printable(path)} keeps its stricter permissions.")
    if result.kept_existing:
        reporter.warn(f"Kept {_names(result.kept_existing)}, which may have existed before without being stored.")
    if result.unlinked:
        reporter.warn(f"This breaks a hard link to {_names(result.unlinked)}. The other links keep the newer content.")
    if result.own_edits:
        backup = f" Step {result.backup} holds them." if result.backup else ""
        reporter.warn(f"This overwrites your own later edits to {_names(result.own_edits)}.{backup}")
    if move := result.head_move:
        now = f"{move.new[:7]}, on the branch {printable(move.branch)}" if move.branch else move.new[:7]
        reporter.warn(
            f"HEAD has moved since step {result.source}, from {move.old[:7]} to {now}. "
            "This brings back files of the old commit, and does not switch back."
        )
    for it in result.broken_imports[:_MAX_NAMED]:
        reporter.warn(printable(it.describe(is_done=bool(result.step))))
    if more := len(result.broken_imports[_MAX_NAMED:]):
        reporter.warn(f"The same goes for {counted(more, 'more line')}. --json lists them all.")


def _names(paths: Sequence[str]) -> str:
    return printable(listed(paths, _MAX_NAMED))


def restoration_document(result: Restoration, undo: str | None, *, dry_run: bool) -> json.Document:
    return {
        "from_step": result.source,
        "backup_step": result.backup,
        "step": result.step,
        "dry_run": dry_run,
        "complete": not result.is_partial,
        "changes": [json.change(it) for it in result.changes],
        "stale": json.skipped(result.stale),
        "left": json.skipped(result.not_written),
        "kept": [*result.kept_added, *result.kept_existing],
        "own_edits": result.own_edits,
        "head_moved": result.head_move and result.head_move._asdict(),
        "broken_links": result.unlinked,
        "broken_imports": [it._asdict() for it in result.broken_imports],
        "undo": undo,
    }


def show_undo(terminal: Terminal, undoing: UndoResult, redo: str | None, *, dry_run: bool) -> None:
    result = undoing.restoration
    steps = f"prompt {undoing.prompt}" if undoing.prompt else step_list(undoing.steps)
    files = counted(len(result.changes), "file")
    if not result.changes:
        terminal.line(f"Nothing to undo: no change of {steps} is left to take back.")
    elif dry_run:
        terminal.line(f"Would undo {steps} in {files}. Nothing was changed.")
    else:
        terminal.line(f"Undid {steps} in {files}, as step {result.step}.")
    show_changes(terminal, result.changes, "  ", None if dry_run else _MAX_LISTED)
    if redo:
        terminal.line("To undo this: ", (redo, "bold"))


def undo_document(undoing: UndoResult, redo: str | None, *, dry_run: bool) -> json.Document:
    return {"undone": undoing.steps, "prompt": undoing.prompt} | restoration_document(
        undoing.restoration, redo, dry_run=dry_run
    )
