"""Finds the imports that a restore or an undo breaks, by taking away what other files still refer to."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from driftctl.drift.search_indexer import IndexedTree
from driftctl.model.steps import Change, Entry, differences, entries_after
from driftctl.project.project import Project
from driftctl.source.modules.broken import find_broken_references
from driftctl.source.modules.files import ChangedTree
from driftctl.source.modules.resolver import Resolver


class BrokenImport(NamedTuple):
    path: str
    line: int
    module: str
    """As the import spells it. Empty for a name from the same file or Go package."""
    name: str | None
    """None if the whole module is missing."""
    origin: str
    """The file that had it."""

    def describe(self, *, is_done: bool) -> str:
        what = f"{self.name} from {self.origin}" if self.name else self.origin
        verb, tense = "imports" if self.module else "uses", "is now" if is_done else "would be"
        return f"{self.path}:{self.line} still {verb} {what}, which {tense} gone."


def broken_imports(project: Project, current: Mapping[str, Entry], changes: Sequence[Change]) -> list[BrokenImport]:
    """Return what the changes break when they are written over the `current` files. A failure is only a warning."""
    try:
        return _find(project, current, changes) if changes else []
    except Exception as error:
        if os.environ.get("DRIFTCTL_DEBUG"):
            raise
        project.reporter.warn(f"Could not check for broken imports: {error!r}")
        return []


def _find(project: Project, current: Mapping[str, Entry], changes: Sequence[Change]) -> list[BrokenImport]:
    search = project.index.search
    # The index may be behind the files on disk.
    unindexed = entries_after(differences(search.tree.entries(), current))
    before = ChangedTree(IndexedTree(search, project.sources), unindexed)
    after = ChangedTree(before, entries_after(changes))
    changed = {it.old_path: it.path if it.after else None for it in changes if it.before}
    found: dict[tuple[str, str, str | None], BrokenImport] = {}
    for it in (it for it in find_broken_references(Resolver(before), Resolver(after), changed) if it.certain):
        module, name = it.reference.module, None if it.is_module_missing else it.reference.name
        found.setdefault((it.path, module, name), BrokenImport(it.path, it.reference.line, module, name, it.origin))
    return sorted(found.values(), key=lambda it: (it.path, it.line))
