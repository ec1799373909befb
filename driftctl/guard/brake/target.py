"""Identifies a brake: either a project's, or one that Python code created with a name."""

import hashlib
import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model import clients
from driftctl.storage.location import Location, refuse_wide_root
from driftctl.system.errors import UsageError
from driftctl.system.reporter import Reporter
from driftctl.system.user_dirs import state_folder

CLIENTS = (*clients.CLIENTS, "proxy")
PYTHON = "python"
"""The one client of a named brake."""
RESET = "reset"
"""A file in a named brake's store. When it changes, running tasks reset their counts."""
_NAME_FILE = "name"


class BrakeTarget(NamedTuple):
    location: Location
    """A named brake's directory is both its root and its store."""
    name: str | None = None

    @property
    def store_dir(self) -> Path:
        return self.location.store

    @property
    def options(self) -> tuple[str, ...]:
        """Return the options that select this brake in a printed command."""
        if self.name is None:
            return (*self.location.repo_option, *self.location.store_option)
        return ("--name", self.name)


def named_target(name: str) -> BrakeTarget:
    """Return the brake with this name. A hash identifies its directory, and the slug is only for people."""
    if not name.strip():
        raise UsageError("A brake's name cannot be empty.")
    encoded = unicodedata.normalize("NFC", name).encode(errors="surrogatepass")
    slug = re.sub(rb"\W+", b"_", encoded)[:32].decode()
    store_dir = _brakes_dir() / f"{slug}-{hashlib.sha256(encoded).hexdigest()[:12]}"
    return BrakeTarget(Location(store_dir, store_dir, store_named=False), name)


def find_named_target(name: str, reporter: Reporter) -> BrakeTarget:
    """Return a named brake, and warn of a possible typo if it is new. It may be set up before its first run."""
    target = named_target(name)
    if not target.store_dir.is_dir():
        others = f" The names so far: {', '.join(map(repr, known[:20]))}." if (known := known_names()) else ""
        reporter.warn(f"No brake has been named {name!r} before.{others}")
    return target


def known_names() -> list[str]:
    names = []
    for file in _brakes_dir().glob(f"*/{_NAME_FILE}"):
        with suppress(OSError):
            names.append(file.read_text("utf-8", "replace"))
    return sorted(names)


def create_store(target: BrakeTarget, settings: Settings) -> None:
    """Create the brake's store if it does not exist."""
    if target.name is None:
        from driftctl.project.prepare import prepare_store

        refuse_wide_root(target.location.root)
        prepare_store(target.location, settings.limits_lock_wait)
    elif not os.path.exists(target.store_dir / _NAME_FILE):
        os.makedirs(target.store_dir, 0o700, exist_ok=True)
        (target.store_dir / _NAME_FILE).write_text(target.name, "utf-8", "replace")


def _brakes_dir() -> Path:
    """Use `realpath`, because `Path.resolve` would raise on a symlink loop, inside the user's agent."""
    return Path(os.path.realpath(state_folder()), "brakes")
