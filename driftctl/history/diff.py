"""Comparing two steps, by file and by function."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftctl.model.changes import FunctionChange
from driftctl.model.steps import Change, differences
from driftctl.project.project import Project
from driftctl.project.scan import scan_project
from driftctl.project.step_names import STEP_NAME
from driftctl.source.function_diff import compare_functions
from driftctl.source.line_diff import line_hunks
from driftctl.source.moved_lines import file_changes
from driftctl.source.renames import pair_renames
from driftctl.system.errors import DriftError
from driftctl.system.paths import is_within
from driftctl.text.decoding import is_binary
from driftctl.worktree.git.format_patch import patch_of


@dataclass(frozen=True)
class FileStat:
    change: Change
    added: int | None
    removed: int | None
    """Both counts are None for a binary file."""


class Comparison:
    """One step against its parent, or two steps. Either may be `now`, the files on disk."""

    def __init__(self, project: Project, first: str, second: str | None, paths: Sequence[str]) -> None:
        self._project = project
        self.after, self._new = self._resolve_side(first if second is None else second)
        self.before: int | str | None
        self._old: str | None
        if second is not None:
            self.before, self._old = self._resolve_side(first)
        else:
            self.before = self._parent(self.after) if isinstance(self.after, int) else project.last_step()
            self._old = project.commit(self.before) if self.before else None
        self._paths = set(paths) or {""}
        self._all_changes = project.shadow.changes(self._old, self._new)
        for path in paths:
            if not any(project.shadow.has_path(side, path) for side in (self._old, self._new) if side):
                raise DriftError(
                    f"{path} is in neither of the two steps. Paths are literal, and relative to the current folder."
                )
        self.changes = pair_renames([it for it in self._all_changes if is_within(it.path, self._paths)], project.shadow)

    def patches(self) -> Iterator[bytes]:
        return (patch_of(change, self._project.shadow.read) for change in self.changes)

    def stats(self) -> list[FileStat]:
        stats = []
        for change in self.changes:
            old, new = (self._project.shadow.read(it.blob) if it else b"" for it in (change.before, change.after))
            if is_binary(old) or is_binary(new):
                stats.append(FileStat(change, None, None))
            else:
                hunks = line_hunks(old, new)
                stats.append(FileStat(change, sum(len(it.new) for it in hunks), sum(len(it.old) for it in hunks)))
        return stats

    def functions(self) -> list[FunctionChange]:
        """Return the changed functions. All files are matched, so a move shows even if only one end is selected."""
        changes = [it for it in pair_renames(self._all_changes, self._project.shadow) if it.alters_content]
        found = compare_functions(file_changes(changes, self._project.sources)).changes
        chosen = [it for it in found if any(is_within(f.path, self._paths) for f in (it.before, it.after) if f)]
        return sorted(chosen, key=lambda it: (it.function.path, it.function.start_line))

    def _parent(self, number: int) -> int | None:
        step = self._project.step(number)
        if step.pruned:
            base = f"step {step.previous}" if step.previous else "an empty project"
            self._project.reporter.warn(f"Step {number - 1} was pruned, so step {number} is compared with {base}.")
        return step.previous or None

    def _resolve_side(self, name: str) -> tuple[int | str, str]:
        project = self._project
        if name != "now":
            if (
                not STEP_NAME.fullmatch(name)
                and not project.journal.step_with_label(name)
                and name
                and os.path.lexists(name)
            ):
                raise DriftError(f"There is no step {name}. If you mean the file, put `--` before it.")
            return (number := project.step_named(name)), project.commit(number)
        if project.is_replay or not project.root.is_dir():
            raise DriftError("This store has no files on disk, so it has no `now`. Name a step.")
        with project.locked():
            previous, scan = scan_project(project)
            edits = {change.path: change.after for change in differences(previous.files, scan.state.files)}
            return "now", project.shadow.write_tree(project.shadow.tip(), edits)
