"""One thing that a call did to a file, in a form common to all clients."""

import posixpath
import re
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple


class Action(Enum):
    READ = auto()
    WRITE = auto()
    CHANGE = auto()
    DELETE = auto()
    MOVE = auto()


class Edit(NamedTuple):
    action: Action
    path: str
    """A DELETE or a MOVE may name a folder."""
    before: str | None = None
    """The whole text that the call found, if the transcript has it."""
    text: str = ""
    """For a WRITE, the new text. For a CHANGE, some of the lines that it found."""
    change: Callable[[str], str | None] | None = None
    """For a CHANGE, a function from the old text to the new. It returns None if the edit does not apply."""
    new_path: str = ""
    is_new: bool = False
    """Whether the client reports that there was no such file."""


def resolve(folder: str, path: str) -> str:
    """Join two paths of the machine that recorded them. A Windows path becomes one such as `/C:/code/a.py`."""
    if re.match(r"[A-Za-z]:[\\/]", path):
        path = f"/{path[0].upper()}{path[1:]}"
    joined = posixpath.join(folder, path)
    return posixpath.normpath(joined.replace("\\", "/") if re.match(r"/[A-Z]:[\\/]", joined) else joined)
