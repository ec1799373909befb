"""Reading a file or a function as it was at a step."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.history.function_lookup import find_function
from driftctl.history.function_selector import FunctionSelector
from driftctl.model.source import Function
from driftctl.model.steps import Skip
from driftctl.project.log import unknown_path
from driftctl.project.project import Project
from driftctl.system.errors import DriftError
from driftctl.text.decoding import as_utf8


@dataclass(frozen=True)
class FileAtStep:
    step: int
    path: str
    content: bytes
    stale: Skip | None
    """Why the step holds an older version than the file then had."""


def show_file(project: Project, name: str, path: str) -> FileAtStep:
    number = project.step_named(name)
    skipped = project.index.steps.skipped(number).get(path)
    if entry := project.shadow.entry(project.commit(number), path):
        return FileAtStep(number, path, project.shadow.read(entry.blob), skipped)
    if project.shadow.has_path(project.commit(number), path):
        raise DriftError(f"{path or 'The root'} is a folder at step {number}. Name a file.")
    raise missing_file_error(project, path, number)


def show_function(project: Project, name: str, selectors: Sequence[FunctionSelector]) -> tuple[FileAtStep, Function]:
    # These load tree-sitter, which showing or restoring a whole file does not need.
    from driftctl.source.editing.encodings import encode_like
    from driftctl.source.editing.syntax_members import excerpt

    step = project.step_named(name)
    found = find_function(project, step, selectors)
    whole = project.shadow.read(found.version.blob)
    content = (text := as_utf8(whole))[excerpt(found.version, found.function)]
    if not whole.endswith(text):  # The file is in UTF-16.
        content = encode_like(content, whole)
    path = found.function.path
    return FileAtStep(step, path, content, project.index.steps.skipped(step).get(path)), found.function


def missing_file_error(project: Project, path: str, number: int) -> DriftError:
    if reason := project.index.steps.skipped(number).get(path):
        return DriftError(f"{path} is not stored at step {number}: {reason}.")
    versions = project.index.steps.versions(path, before=project.last_step() + 1)
    if not versions:
        return unknown_path(path)
    earlier = [version.step for version in versions if version.step <= number]
    last = project.index.steps.before(earlier[-1]) if earlier else None
    hint = f"It last existed at step {last}" if last else f"It first exists at step {versions[0].step}"
    return DriftError(f"{path} does not exist at step {number}. {hint}.")
