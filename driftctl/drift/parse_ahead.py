"""Parses the files that the next step will probably change, while the daemon has no request.

It fills caches in memory and stores nothing. They are keyed by content, so a wrong guess only wastes the time.
"""

import os
import stat
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from driftctl.drift.detectors.code_repeated import copy_finder, likely_originals
from driftctl.drift.step_history import IndexedHistory
from driftctl.model.steps import REGULAR, Change, Entry
from driftctl.project.project import Project
from driftctl.source.file_kind import kind_by_name
from driftctl.source.keywords import changed_words
from driftctl.source.languages import language_of
from driftctl.source.moved_lines import file_changes
from driftctl.storage.shadow.raw_objects import Object
from driftctl.system.cpu_limit import OutOfTime, cpu_limit
from driftctl.worktree.git.commits import blob_at
from driftctl.worktree.git.layout import on_disk
from driftctl.worktree.scanner import read_file

_MAX_BYTES = 128 << 10
"""A request that arrives meanwhile has to wait, and may not need the file."""
_MAX_FILES = 6
"""Between two requests, so that a build or a formatter does not keep the daemon busy."""
_SEARCH_SECONDS = 0.02
"""The CPU time for finding the files that one saved file resembles."""


class ParseAhead:
    def __init__(self) -> None:
        self.paths: deque[str] = deque()
        self._allowance = _MAX_FILES

    def reset(self) -> None:
        self.paths.clear()
        self._allowance = _MAX_FILES

    def expect(self, paths: Iterable[str]) -> None:
        for path in paths:
            if not self._allowance:
                return
            if path not in self.paths and (language_of(path, b"") or path.endswith(".md")) and not kind_by_name(path):
                self.paths.append(path)
                self._allowance -= 1


def parse_versions(project: Project, path: str) -> None:
    """Parse the file as it was last analyzed, and as it is on disk."""
    name = on_disk(project.root, path)
    if not stat.S_ISREG((status := os.lstat(name)).st_mode) or status.st_size > _MAX_BYTES:
        return
    if (analyzed := project.index.search.blob(path)) and project.shadow.size(analyzed) <= _MAX_BYTES:
        project.sources.get(path, analyzed).parse()
    raw = read_file(bytes(name), status, _MAX_BYTES)
    project.sources.get(path, blob := Object("blob", raw).name, raw).parse()
    if blob != analyzed:
        before = Entry(analyzed, REGULAR) if analyzed else None
        with suppress(OutOfTime), cpu_limit(_SEARCH_SECONDS):
            _prepare_comparison(project, Change(path, path, before, Entry(blob, REGULAR)))
    elif head := project.step(project.last_step()).head:
        blob_at(project.root, head, path)  # The file's first edit is compared with its committed version.


def _prepare_comparison(project: Project, change: Change) -> None:
    """Stem the changed words, and find and tokenize the files that the new lines may be copied from."""
    (file,) = file_changes([change], project.sources)
    changed_words(file)
    if finder := copy_finder(file, project.settings):
        for original in likely_originals(finder, IndexedHistory(project, project.last_step() + 1)):
            _ = original.fingerprint_counts
