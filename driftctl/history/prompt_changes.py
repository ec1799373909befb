"""The net change of a prompt's own steps, without what others did between them."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from driftctl.model.agent_events import Actor
from driftctl.model.prompts import PromptRecord
from driftctl.model.steps import Change, Entry, differences
from driftctl.project.project import Project
from driftctl.project.prompts import NO_PROMPTS, newest_first, numbered_prompt, records_of
from driftctl.source.editing.three_way_merge import merge
from driftctl.source.renames import pair_renames
from driftctl.system.errors import DriftError, UsageError
from driftctl.system.paths import is_within
from driftctl.text.phrases import counted

PROMPT_NAME = re.compile(r"(?P<number>\d{1,15})|last(?:~(?P<back>\d{0,15}))?", re.ASCII)


class NetChange(NamedTuple):
    changes: Sequence[Change]
    entangled: Sequence[str] = ()
    """Files that include somebody else's edit, because the prompt's work builds on it."""


def prompt_named(project: Project, name: str, *, task: str | None = None) -> PromptRecord:
    """Resolve a number, `last` or `last~K`. Those count the prompts that changed files, only of `task` if given."""
    if not (parts := PROMPT_NAME.fullmatch(name.strip())):
        raise UsageError(f"{name!r} names no prompt. Give a number from `driftctl prompts`, `last` or `last~K`.")
    if parts["number"]:
        return numbered_prompt(project, int(parts["number"]))
    back, seen = 0 if parts["back"] is None else int(parts["back"] or 1), 0
    for batch in newest_first(project):
        for record in records_of(project, [it for it in batch if task in (None, it.task)]):
            if record.is_pruned or net_change(project, record).changes:
                if seen == back:
                    return record
                seen += 1
    if not project.journal.prompts.last_number():
        raise DriftError(f"There is no such prompt: {NO_PROMPTS}")
    changed = f"only {counted(seen, 'prompt')}" if seen else "no prompt"
    raise DriftError(f"There is no such prompt: {changed} changed files. See `driftctl prompts`.")


def require_steps(project: Project, record: PromptRecord) -> None:
    """Refuse a prompt whose work is no longer known in full, and warn of steps that are not its work alone."""
    if record.is_pruned:
        raise DriftError(
            f"The steps of prompt {record.number} were pruned, so its own changes are no longer known.\n"
            "`driftctl log` lists the steps that are kept."
        )
    for row in project.index.steps.rows(record.steps):
        if row.actor == Actor.MIXED:
            project.reporter.warn(f"Step {row.number} may also hold the work of a task that wrote at the same time.")


def changed_paths(project: Project, record: PromptRecord, changes: Sequence[Change], paths: Sequence[str]) -> list[str]:
    """Add the names that the files had at the time of the prompt. Refuse a path that it did not change."""
    found = []
    for path in paths:
        names = [path, *names_then(record, project.index.steps.former_names(path))]
        if not touches(changes, set(names)):
            raise DriftError(
                f"Prompt {record.number} did not change {path or 'any file'}. "
                f"`driftctl prompts {record.number}` lists its files."
            )
        found += names
    return found


def names_then(record: PromptRecord, former_names: Mapping[str, int]) -> list[str]:
    """Return those of a file's former names that it still had when the prompt began its work."""
    return [name for name, step in former_names.items() if record.steps and step >= record.steps[0]]


def touches(changes: Sequence[Change], paths: Set[str]) -> bool:
    return any(is_within(it.path, paths) or is_within(it.old_path, paths) for it in changes)


def prompt_in_step_name(name: str) -> str | None:
    """Translate `prompt` and `prompt~K`. Where one step would be taken by itself, they mean that prompt's work."""
    return name.replace("prompt", "last") if re.fullmatch(r"prompt(?:~\d*)?", name, re.ASCII) else None


def authored_changes(project: Project, step: int) -> list[Change]:
    """Return a step's changes, without the files that git changed in it."""
    stored = project.step(step) if project.index.steps.has_files_by_git(step, step) else None
    by_git = {*stored.by_git, *stored.unstashed} if stored else ()
    return [it for it in project.index.steps.changes(step) if it.path not in by_git]


def net_change(project: Project, record: PromptRecord) -> NetChange:
    """Apply the prompt's steps in turn to each file, as it was when the prompt first changed it."""
    steps, step_table = record.steps, project.index.steps
    if steps and steps[-1] - steps[0] < len(steps) and not step_table.has_files_by_git(steps[0], steps[-1]):
        # Nobody else changed anything between them.
        commits = step_table.commit(step_table.before(steps[0])), project.commit(steps[-1])
        return NetChange(pair_renames(project.shadow.changes(*commits), project.shadow))
    before: dict[str, Entry | None] = {}
    after: dict[str, Entry | None] = {}
    entangled: set[str] = set()
    for step in steps:
        results: dict[str, Entry | None] = {}
        for change in authored_changes(project, step):
            if change.old_path in before and before[change.old_path] == after[change.old_path]:
                del before[change.old_path], after[change.old_path]  # Its work on this file so far came to nothing.
            before.setdefault(change.old_path, change.before)
            before.setdefault(change.path, None)
            own, result = after.get(change.old_path, change.before), change.after
            if result and change.before and own != change.before:
                merged = own and _apply(project, change.path, change.before, own, result)
                entangled.update(() if merged else [change.path])
                result = merged or result
            results.setdefault(change.old_path, None)
            results[change.path] = result
        after |= results
    old, new = ({path: entry for path, entry in side.items() if entry} for side in (before, after))
    changes = pair_renames(differences(old, new), project.shadow)
    return NetChange(changes, [it.path for it in changes if it.path in entangled])


def _apply(project: Project, path: str, base: Entry, own: Entry, result: Entry) -> Entry | None:
    """Make the edit from `base` to `result` on the prompt's own version. Return None for a conflict."""
    content = merge(path, *(project.shadow.read(it.blob) for it in (base, own, result)))
    if content is None:
        return None
    with project.locked():
        return Entry(project.shadow.write_blob(content), own.mode if result.mode == base.mode else result.mode)
