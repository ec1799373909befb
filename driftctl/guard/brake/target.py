"""Whose brake is meant: a project's, or one that an agent in Python has named."""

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
"""A file of a named brake. Its tasks start their counts afresh when it is replaced."""
_NAME = "name"


class BrakeTarget(NamedTuple):
    location: Location
    """For a named brake, its folder is both root and store, and holds the same switches as a project's."""
    name: str | None = None

    @property
    def folder(self) -> Path:
        return self.location.store

    @property
    def options(self) -> tuple[str, ...]:
        """What a printed command needs in order to reach it."""
        if self.name is None:
            return (*self.location.repo_option, *self.location.store_option)
        return ("--name", self.name)


def named(name: str) -> BrakeTarget:
    """Any text will do. The folder is told by its hash, and the letters are only for a person who looks."""
    if not name.strip():
        raise UsageError("A brake's name cannot be empty.")
    whole = unicodedata.normalize("NFC", name).encode(errors="surrogatepass")
    slug = re.sub(rb"\W+", b"_", whole)[:32].decode()
    folder = _home() / f"{slug}-{hashlib.sha256(whole).hexdigest()[:12]}"
    return BrakeTarget(Location(folder, folder, store_named=False), name)


def looked_up(name: str, reporter: Reporter) -> BrakeTarget:
    """A name that is new is no error, since a brake may be set up before its first run. But it may be a slip."""
    site = named(name)
    if not site.folder.is_dir():
        others = f" The names so far: {', '.join(map(repr, known[:20]))}." if (known := known_names()) else ""
        reporter.warn(f"No brake has been named {name!r} before.{others}")
    return site


def known_names() -> list[str]:
    names = []
    for file in _home().glob(f"*/{_NAME}"):
        with suppress(OSError):
            names.append(file.read_text("utf-8", "replace"))
    return sorted(names)


def prepare(target: BrakeTarget, settings: Settings) -> None:
    """Makes its folder, if it has none."""
    if target.name is None:
        from driftctl.project.project import prepare_store

        refuse_wide_root(target.location.root)
        prepare_store(target.location, settings.limits_lock_wait)
    elif not os.path.exists(target.folder / _NAME):
        os.makedirs(target.folder, 0o700, exist_ok=True)
        (target.folder / _NAME).write_text(target.name, "utf-8", "replace")


def _home() -> Path:
    """`Path.resolve` would raise on a loop of links, in the user's agent."""
    return Path(os.path.realpath(state_folder()), "brakes")
