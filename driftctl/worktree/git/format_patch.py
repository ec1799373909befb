"""Formatting one change as a patch that `git apply` accepts.

libgit2 makes the hunks, but not the headers: it pairs renames with files that changed type, and calls a binary file
different when only its name or mode is.
"""

import re
from collections.abc import Callable

import pygit2
from pygit2.enums import DiffOption

from driftctl.model.steps import LINK, Change
from driftctl.system.paths import encode

_NO_BLOB = "0" * 40
_BINARY = b"GIT binary patch\n"
_BODY = re.compile(rb"^(?:@@ |" + _BINARY + rb")", re.MULTILINE)
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_ESCAPES = {b"\t": rb"\t", b"\n": rb"\n", b'"': rb"\"", b"\\": rb"\\"}


def patch_of(change: Change, read_blob: Callable[[str], bytes]) -> bytes:
    path, old_path, old, new = change
    if old and new and (old.mode == LINK) != (new.mode == LINK):
        halves = Change(old_path, old_path, old, None), Change(path, path, None, new)
        return b"".join(patch_of(half, read_blob) for half in halves)
    lines = [f"diff --git {_quote(f'a/{old_path}')} {_quote(f'b/{path}')}", *_extended_headers(change)]
    body = b""
    if (blobs := [it.blob if it else _NO_BLOB for it in (old, new)])[0] != blobs[1]:
        body = _body(*(read_blob(it.blob) if it else b"" for it in (old, new)))
        is_binary = body.startswith(_BINARY)
        mode = f" {new.mode:o}" if old and new and old.mode == new.mode else ""
        lines.append(f"index {'..'.join(blob if is_binary else blob[:7] for blob in blobs)}{mode}")
        if body and not is_binary:
            lines += [f"--- {_file_label(old and f'a/{old_path}')}", f"+++ {_file_label(new and f'b/{path}')}"]
    return "".join(f"{line}\n" for line in lines).encode() + body


def _extended_headers(change: Change) -> list[str]:
    path, old_path, old, new = change
    if not old or not new:
        return [f"{what} file mode {it.mode:o}" for what, it in (("deleted", old), ("new", new)) if it]
    headers = [f"old mode {old.mode:o}", f"new mode {new.mode:o}"] if old.mode != new.mode else []
    if path != old_path:
        headers += ["similarity index 100%"] if old.blob == new.blob else []
        headers += [f"rename from {_quote(old_path)}", f"rename to {_quote(path)}"]
    return headers


def _body(old: bytes, new: bytes) -> bytes:
    # The patch points into the two byte strings, so it must not outlive this call.
    whole = pygit2.Patch.create_from(old, new, flag=DiffOption.SHOW_BINARY | DiffOption.INDENT_HEURISTIC).data
    return whole[start.start() :] if (start := _BODY.search(whole)) else b""


def _file_label(name: str | None) -> str:
    """Format the name in a `---` or `+++` line. As in git, a tab ends a name that contains a space."""
    return _quote(name) + ("\t" if " " in name else "") if name else "/dev/null"


def _quote(name: str) -> str:
    escaped, count = _NEEDS_ESCAPE.subn(lambda it: _ESCAPES.get(it[0]) or b"\\%03o" % it[0][0], encode(name))
    return f'"{escaped.decode()}"' if count else name
