"""The changes between two steps that may alter the result of a check."""

from collections.abc import Set

from driftctl.model.source import FileKind
from driftctl.model.steps import Change
from driftctl.project.project import Project
from driftctl.toolcalls.file_names import affects_tests


def code_changes(project: Project, before: int, after: int, also_by_check: Set[int] = frozenset()) -> list[Change]:
    by_checks = project.journal.calls.steps_made_by_test_runs() | also_by_check

    def is_output(change: Change) -> bool:
        """Whether only checks ever wrote the file. Source code is more likely someone's edit during a check."""
        # A file has at most two rows in a step, so more rows than this cannot all be those of checks.
        if not by_checks.issuperset(project.index.steps.steps_changing(change.path, after + 1, 2 * len(by_checks) + 1)):
            return False
        return not change.after or project.sources.of(change.path, change.after).kind is not FileKind.CODE

    changes = project.shadow.changes(project.commit(before), project.commit(after))
    return [it for it in changes if affects_tests(it.path) and not is_output(it)]
