"""Reads the edits in a call of any client's tools."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import unquote

from driftctl.replay.edit import Action, Edit, resolve
from driftctl.replay.shell_edits import patch_edits, shell_edits
from driftctl.source.editing.apply_patch import apply_patch
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode, encode
from driftctl.text.json_fields import Record, count, parse_json, record, records, string
from driftctl.toolcalls.call_summary import has_failed
from driftctl.toolcalls.tool_input import command_of, field, path_of
from driftctl.transcripts.timeline import EndedCall

_WRITE_TOOLS = ("Write", "write_file", "write")
_EDIT_TOOLS = ("Edit", "MultiEdit", "replace", "edit")


def edits_of(call: EndedCall, folder: str) -> list[Edit]:
    """Return what a call did, with absolute paths. A call that failed or was refused did nothing."""
    if call.use.cancelled or has_failed(call.use) or call.details.get("error"):
        return []
    folder = call_folder(call, folder)
    return [
        it._replace(path=resolve(folder, it.path), new_path=it.new_path and resolve(folder, it.new_path))
        for it in _edits(call)
        if it.path and "\0" not in folder + it.path + it.new_path
    ]


def call_folder(call: EndedCall, folder: str) -> str:
    own = string(field(call.use.input, "workdir", "dir_path") or call.details.get("cwd"))
    return resolve(resolve("", folder), unquote(own[7:]) if own.startswith("file://") else own)


def _edits(call: EndedCall) -> Iterator[Edit]:
    tool, given, details = call.use.tool, record(call.use.input), call.details
    path = string(path_of(given))
    before = _text(field(details, "originalfile", "originalfilecontents", "originalcontent", "original_file"))
    is_new = details.get("type") == "create" or details.get("isNewFile") is True
    if changes := record(details.get("changes")):
        yield from _logged_changes(changes)
    elif tool == "apply_patch":
        yield from patch_edits(string(given.get("command")))
    elif (command := command_of(tool, call.use.input)) is not None:
        yield from () if call.use.in_background else shell_edits(command)
    elif (after := _text(field(details, "newcontent", "updated_file"))) is not None:
        yield Edit(Action.WRITE, path, None if is_new else before, after, is_new=is_new)
    elif tool in _WRITE_TOOLS and (after := _text(details.get("content", given.get("content")))) is not None:
        is_new = is_new or call.use.result.startswith("File created successfully")
        yield Edit(Action.WRITE, path, None if is_new else before, after, is_new=is_new)
    elif tool in _EDIT_TOOLS:
        yield _replacement(tool, path, before, given, details)
    elif tool == "NotebookEdit":
        yield Edit(Action.CHANGE, path, before, change=partial(_edit_notebook, given))
    elif tool == "Read" and (file := record(details.get("file"))).get("startLine") == 1:
        is_whole = file.get("numLines") == file.get("totalLines")
        if is_whole and (text := _text(file.get("content"))):
            yield Edit(Action.READ, path, text)


def _text(value: object) -> str | None:
    return string(value) if isinstance(value, str) else None


def _logged_changes(changes: Record) -> Iterator[Edit]:
    """Codex logs what a patch really did, which is more exact than the patch."""
    for path, value in changes.items():
        path, change = string(path), record(value)
        if change.get("type") == "add":
            yield Edit(Action.WRITE, path, text=string(change.get("content")))
        elif change.get("type") == "delete":
            yield Edit(Action.DELETE, path, _text(change.get("content")))
        elif diff := string(change.get("unified_diff")):
            yield _diff_edit(path, diff)
        if new_path := string(change.get("move_path")):
            yield Edit(Action.MOVE, path, new_path=new_path)


def _diff_edit(path: str, diff: str) -> Edit:
    hunks = diff[max(diff.find("@@ -"), 0) :]

    def change(text: str) -> str | None:
        try:
            files = apply_patch(encode(f"--- a/file\n+++ b/file\n{hunks}"), {"file": encode(text)}.get)
        except DriftError:
            return None
        return decode(files.get("file") or b"")

    return Edit(Action.CHANGE, path, text="\n".join(re.findall(r"(?m)^[ -](.*)", hunks)), change=change)


def _replacement(tool: str, path: str, before: str | None, given: Record, details: Record) -> Edit:
    """The client's report comes first: it has the quotes that were really matched, and the user's amendments."""
    if patch := string(details.get("patch")):
        return _diff_edit(path, patch)
    pairs = [
        (
            string(field(it, "oldstring", "old_string", "oldtext")),
            string(field(it, "newstring", "new_string", "newtext")),
            bool(field(it, "replaceall", "replace_all", "allow_multiple"))
            or count(it.get("expected_replacements")) > 1,
        )
        for it in records(details.get("edits")) or records(given.get("edits")) or [given | details]
    ]
    change = partial(_replace, pairs, tool in ("Edit", "MultiEdit"))
    if not pairs[0][0] and (created := change("")) is not None:  # Replacing no text creates the file.
        return Edit(Action.WRITE, path, before or None, created)
    return Edit(Action.CHANGE, path, before, pairs[0][0], change)


def _replace(pairs: Sequence[tuple[str, str, bool]], is_claude_code: bool, text: str) -> str | None:
    """Clients match against a CRLF file as if it had LF, and write it back with CRLF."""
    is_crlf = text.count("\r\n") * 2 > text.count("\n")
    text = text.replace("\r\n", "\n") if is_crlf else text
    for old, new, is_global in pairs:
        if is_crlf:
            old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        if old not in text or (text and not old):
            return None
        if is_claude_code and not new and not old.endswith("\n") and f"{old}\n" in text:
            old += "\n"  # Claude Code removes the line's end along with deleted text.
        text = text.replace(old, new, -1 if is_global else 1)
    return text.replace("\n", "\r\n") if is_crlf else text


def _edit_notebook(given: Record, text: str) -> str | None:
    """Earlier versions of Claude Code do not log the new notebook. They write it with this layout."""
    notebook = record(parse_json(text))
    cells = notebook["cells"] = records(notebook.get("cells"))
    wanted, mode, source = given.get("cell_id"), given.get("edit_mode"), string(given.get("new_source"))
    index = next((n for n, it in enumerate(cells) if wanted and wanted in (it.get("id"), f"cell-{n}")), None)
    if index is None and (wanted or mode != "insert"):
        return None
    if mode == "insert":
        cell: Record = {"cell_type": given.get("cell_type") or "code", "source": source, "metadata": {}}
        cells.insert(0 if index is None else index + 1, cell)
    elif mode == "delete":
        cell = cells.pop(index or 0)
    else:
        (cell := cells[index or 0]).update(source=source, cell_type=given.get("cell_type") or cell.get("cell_type"))
    if cell.get("cell_type") == "code":
        cell.update(execution_count=None, outputs=[])
    return string(json.dumps(notebook, indent=1, ensure_ascii=False))
