"""The changes between two steps or of one prompt, by file and by function."""

import os
from collections.abc import Iterator, Sequence

from driftctl.history.prompt_changes import changed_paths, net_change, prompt_named, require_steps
from driftctl.model.changes import FunctionChange
from driftctl.model.steps import Change, differences
from driftctl.project.line_counts import FileStat, file_stat
from driftctl.project.project import Project
from driftctl.project.scan import scan_project
from driftctl.project.step_names import STEP_NAME
from driftctl.source.function_diff import compare_functions
from driftctl.source.moved_lines import file_changes
from driftctl.source.renames import pair_renames
from driftctl.system.errors import DriftError
from driftctl.system.paths import is_within
from driftctl.text.decoding import printable
from driftctl.worktree.git.format_patch import patch_of


class Diff:
    """Some changes, limited to the given paths."""

    before: int | str | None = None
    after: int | str | None = None
    prompt: int | None = None

    def __init__(self, project: Project, changes: Sequence[Change], paths: Sequence[str]) -> None:
        """`changes` have their renames not yet paired, so that one end of a rename can be selected."""
        self._project = project
        self._all_changes = changes
        self._paths = set(paths) or {""}
        self.changes = pair_renames([it for it in changes if is_within(it.path, self._paths)], project.shadow)

    def patches(self) -> Iterator[bytes]:
        return (patch_of(change, self._project.shadow.read) for change in self.changes)

    def stats(self) -> list[FileStat]:
        return [file_stat(self._project, change) for change in self.changes]

    def functions(self) -> list[FunctionChange]:
        """Return the changed functions. All files are matched, so a move shows even if only one end is selected."""
        found = changed_functions(self._project, pair_renames(self._all_changes, self._project.shadow))
        return [it for it in found if any(is_within(f.path, self._paths) for f in (it.before, it.after) if f)]


def changed_functions(project: Project, changes: Sequence[Change]) -> list[FunctionChange]:
    found = compare_functions(file_changes([it for it in changes if it.alters_content], project.sources)).changes
    return sorted(found, key=lambda it: (it.function.path, it.function.start_line))


class PromptDiff(Diff):
    """The net change of a prompt's own steps."""

    def __init__(self, project: Project, name: str, paths: Sequence[str]) -> None:
        record = prompt_named(project, name)
        require_steps(project, record)
        net = net_change(project, record)
        old = {it.old_path: it.before for it in net.changes if it.before}
        changes = differences(old, {it.path: it.after for it in net.changes if it.after})
        super().__init__(project, changes, changed_paths(project, record, changes, paths))
        self.prompt = record.number
        self.before, self.after = (record.steps[0] - 1, record.steps[-1]) if record.steps else (None, None)
        for path in (it.path for it in self.changes if it.path in net.entangled):
            project.reporter.warn(f"The patch of {printable(path)} includes other edits that this prompt builds on.")


class Comparison(Diff):
    """One step against its parent, or two steps. Either may be `now`, the files on disk."""

    def __init__(self, project: Project, first: str, second: str | None, paths: Sequence[str]) -> None:
        self._project = project
        self.after, new = self._resolve_side(first if second is None else second)
        old: str | None
        if second is not None:
            self.before, old = self._resolve_side(first)
        else:
            self.before = self._parent(self.after) if isinstance(self.after, int) else project.last_step()
            old = project.commit(self.before) if self.before else None
        for path in paths:
            if not any(project.shadow.has_path(side, path) for side in (old, new) if side):
                raise DriftError(
                    f"{path} is in neither of the two steps. Paths are literal, and relative to the current folder."
                )
        super().__init__(project, project.shadow.changes(old, new), paths)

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
