"""Recognizing a folder after it is renamed or moved within its file system."""

import os
from typing import NamedTuple

from driftctl.system.birth_time import birth_time_ns


class FolderId(NamedTuple):
    device: int
    inode: int
    born: float | None
    """Tells a folder from a later one that reuses its inode. Not every file system records it."""


def folder_id(folder: os.PathLike[str]) -> FolderId:
    status = os.stat(folder)
    born = birth_time_ns(folder, status)
    return FolderId(status.st_dev, status.st_ino, born and born / 1e9)
