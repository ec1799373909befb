"""Whether an edit that driftctl is about to make would break a file."""

import ast
import warnings

from driftctl.changes.sources import FileVersion


def parses_worse(after: FileVersion, before: FileVersion) -> bool:
    return after.outline.errors > before.outline.errors or (is_broken(after) and not is_broken(before))


def is_broken(version: FileVersion) -> bool:
    """Python is also put to its own parser, because the grammar passes over bad indentation and empty blocks."""
    if version.outline.errors or version.language != "python":
        return bool(version.outline.errors)
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(version.raw.decode(errors="replace"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
    return False
