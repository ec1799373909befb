"""The changes between two steps that may alter the result of a check."""

from collections.abc import Iterable, Iterator, Set

from driftctl.model.source import FileKind
from driftctl.model.steps import Change
from driftctl.project.project import Project
from driftctl.toolcalls.file_names import affects_tests


def code_changes(project: Project, before: int, after: int, also_by_check: Set[int] = frozenset()) -> list[Change]:
    changes = project.shadow.changes(project.commit(before), project.commit(after))
    by_checks = project.journal.calls.steps_made_by_test_runs() | also_by_check
    return list(_affecting_checks(project, changes, after, by_checks))


def has_code_change(project: Project, before: int, after: int, paths: Iterable[str], by_checks: Set[int]) -> bool:
    """Return whether `code_changes` has one of the paths, without comparing all files."""
    entry_at = project.index.steps.entry_at
    pairs = (Change(path, path, entry_at(path, before), entry_at(path, after)) for path in paths)
    return any(_affecting_checks(project, (it for it in pairs if it.before != it.after), after, by_checks))


def _affecting_checks(project: Project, changes: Iterable[Change], after: int, by_checks: Set[int]) -> Iterator[Change]:
    """`by_checks` has the steps that test runs made."""

    def is_output(change: Change) -> bool:
        """Whether only checks ever wrote the file. Source code is more likely someone's edit during a check."""
        # A file has at most two rows in a step, so more rows than this cannot all be those of checks.
        if not set(project.index.steps.steps_changing(change.path, after + 1, 2 * len(by_checks) + 1)) <= by_checks:
            return False
        return not change.after or project.sources.of(change.path, change.after).kind is not FileKind.CODE

    return (it for it in changes if affects_tests(it.path) and not is_output(it))
