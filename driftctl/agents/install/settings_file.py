"""Reads and writes a client's settings file, preserving its encoding, permissions, owner and links."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from driftctl.system import atomic_write
from driftctl.system.errors import DriftError
from driftctl.text.decoding import byte_order_mark


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    text: str | None
    """None if there is no such file."""
    bom: bytes = b""

    @classmethod
    def read(cls, path: Path) -> "SettingsFile":
        if not path.exists():
            return cls(path, None)
        if not path.is_file():
            raise DriftError(f"{path} is not a file. Move it away, and try again.")
        raw = path.read_bytes()
        bom, encoding = byte_order_mark(raw)
        try:
            return cls(path, raw[len(bom) :].decode(encoding, "surrogateescape"), bom)
        except UnicodeError:
            raise DriftError(f"{path} is not text. Save it as UTF-8, and try again.") from None

    @property
    def target(self) -> Path:
        return Path(os.path.realpath(self.path))

    def write(self, text: str | None) -> None:
        """Write the text, or delete the file if it is None."""
        if self.read(self.path) != self:
            raise DriftError(f"{self.path} has just been changed by something else. Try again.")
        if text is None:
            self.target.unlink()
            return
        content = self.bom + text.encode(byte_order_mark(self.bom)[1], "surrogateescape")
        if self.text is None:
            self._create(content)
        else:
            self._overwrite(content)

    def _create(self, content: bytes) -> None:
        try:
            self.target.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise DriftError(f"{self.path.parent} is not a folder. Move it away, and try again.") from None
        atomic_write.write_atomic(self.target, content)

    def _overwrite(self, content: bytes) -> None:
        if not os.access(self.target, os.W_OK):
            raise DriftError(f"{self.path} is read-only. Make it writable, and try again.")
        status = self.target.stat()
        if status.st_nlink == 1:
            atomic_write.write_atomic(self.target, content)
            with suppress(PermissionError):
                os.chown(self.target, status.st_uid, status.st_gid)
            return
        # A rename would break its hard links. Pad it with spaces first, so that a full disk leaves it valid.
        with self.target.open("r+b") as file:
            file.seek(0, os.SEEK_END)
            file.write(b" " * (len(content) - status.st_size))
            file.seek(0)
            file.write(content)
            file.truncate()


def read_text_or_empty(path: Path) -> str:
    try:
        return SettingsFile.read(path).text or ""
    except (DriftError, OSError):
        return ""
