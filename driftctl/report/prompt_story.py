"""Collects what an opened prompt shows: its calls, and its net change as diffs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.history.prompts import PromptDetail, detail_of
from driftctl.project.project import Project
from driftctl.report.diffs import MAX_CHANGE_DIFF, MAX_FILES, FileDiff, file_diffs
from driftctl.report.prompt_list import ListedPrompt
from driftctl.system.paths import folders_above

MAX_CALLS = 300
_MAX_FOLDERS = 8


@dataclass(frozen=True)
class PromptStory:
    listed: ListedPrompt
    detail: PromptDetail
    diffs: Sequence[FileDiff]
    max_calls: int

    @property
    def folders(self) -> list[str]:
        """Return the folders that hold only a part of the changes, by the innermost name for each part."""
        paths, parts = [it.change.path for it in self.listed.work.files], defaultdict(list)
        for path in paths:
            for folder in filter(None, folders_above(path)):
                parts[folder].append(path)
        names = {tuple(part): folder for folder, part in sorted(parts.items()) if len(part) < len(paths)}
        return sorted(names[it] for it in sorted(names, key=len, reverse=True)[:_MAX_FOLDERS])


def prompt_story(
    project: Project, listed: ListedPrompt, budget: int = MAX_CHANGE_DIFF, max_calls: int = MAX_CALLS
) -> PromptStory:
    """The files of its findings come first, then source code, so that a lock file does not use up the budget."""
    detail = detail_of(project, listed.work)
    flagged, code = {it.path for it in listed.work.findings}, {it.function.path for it in detail.functions}
    changes = sorted(
        (it.change for it in listed.work.files), key=lambda it: (it.path not in flagged, it.path not in code)
    )
    return PromptStory(listed, detail, file_diffs(project, changes[:MAX_FILES], budget), max_calls)
