"""The real spelling of paths on a disk that ignores case, and treats NFC and NFD alike, as macOS does by default.

There, several names open one file. git goes on listing a tracked file under its old name, so only the directory tells.
"""

import os
from pathlib import Path
from unicodedata import normalize

from driftctl.system.paths import decode, encode


def fold(name: str) -> str:
    """Return a key that is equal for all the names that such a disk may treat as one."""
    return normalize("NFD", normalize("NFD", name).casefold())


def ignores_case(root: Path) -> bool:
    """Return whether the project is on such a disk, by opening one of its names in the other case."""
    names = os.listdir(root)
    probe = next((name.swapcase() for name in names if name.isascii() and name.swapcase() != name), None)
    return probe is not None and probe not in names and os.path.lexists(root / probe)


class Spelling:
    """Reads each folder once, so make a new one after changing the files."""

    def __init__(self, root: Path) -> None:
        self._root = bytes(root) + b"/"
        self._names: dict[str, tuple[set[str], dict[str, str]]] = {}
        self._folders = {"": ""}

    def real(self, path: str) -> str:
        """Return the path as its directories spell it, in NFC if that opens it too. A missing part stays as it is."""
        folder, slash, name = path.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = self.real(folder)
        base = self._folders[folder] + slash
        names, by_key = self._names.get(base) or self._read(base)
        if name not in names and fold(name) in by_key and self._opens(base + name):
            name = by_key[fold(name)]
        if not name.isascii() and (composed := normalize("NFC", name)) not in names and self._opens(base + composed):
            name = composed
        return base + name

    def _read(self, base: str) -> tuple[set[str], dict[str, str]]:
        try:
            names = set(map(decode, os.listdir(self._root + encode(base))))
        except OSError:
            names = set()
        self._names[base] = names, {fold(name): name for name in names}
        return self._names[base]

    def _opens(self, path: str) -> bool:
        return os.path.lexists(self._root + encode(path))
