"""Writes a report to a file that only its owner can read."""

import os
from pathlib import Path

from driftctl.config.exclusions import TEMPORARY_PREFIX
from driftctl.project.project import Project
from driftctl.report.page import SIGNATURE
from driftctl.system.atomic_write import write_atomic
from driftctl.system.errors import DriftError


def save_report(project: Project, page: bytes, name: str | None) -> Path:
    """Write the page and return its path. The default is the store, because a snapshot would record a project file."""
    store = project.location.store
    if name is None:
        return _write_private(store / "report.html", page)
    if os.path.exists(name) and not os.path.isfile(name):  # A pipe or a device is written to, not replaced.
        Path(name).write_bytes(page)
        return Path(name)
    path = Path(os.path.realpath(name))
    if name.endswith("/") or not path.parent.is_dir():
        raise DriftError(f"There is no folder {path if name.endswith('/') else path.parent}. Make it, or change -o.")
    owner = "store" if path.is_relative_to(store) else "project" if path.is_relative_to(project.root) else None
    if owner and path.exists() and not _is_report(path):
        raise DriftError(f"{path} is a file of the {owner}, and not a report. Give -o another name.")
    _write_private(path, page)
    if owner == "project" and not project.is_replay:
        project.reporter.warn("The report is in the project, so the next snapshot stores it unless it is ignored.")
    return path


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE.encode()


def _write_private(path: Path, page: bytes) -> Path:
    try:
        write_atomic(path, page, mode=0o600, temporary_name=f"{TEMPORARY_PREFIX}{os.urandom(6).hex()}")
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    return path
