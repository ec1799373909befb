"""The step, prompt and actor that wrote each line of a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from driftctl.drift.analyzer import catch_up, last_analyzed_step
from driftctl.drift.stored_origins import carry_over, line_origins
from driftctl.history.show import missing_file_error
from driftctl.model.line_origins import LineOrigin
from driftctl.model.steps import LINK, Cause, Step
from driftctl.project.project import Project
from driftctl.project.prompts import prompts_of_steps
from driftctl.source.line_diff import line_hunks
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError, UsageError
from driftctl.text.decoding import as_utf8, decode_file, is_binary
from driftctl.text.lines import split_lines
from driftctl.text.phrases import counted


@dataclass(frozen=True)
class BlamedLine:
    line: int
    text: str
    step: Step | None
    """None for an edit on disk that no step has recorded."""
    prompt: int | None
    actor: str | None


@dataclass(frozen=True)
class Blame:
    lines: Sequence[BlamedLine]
    prompts: Mapping[int, str]
    """The text of each prompt that the lines name."""


def blame(project: Project, path: str, first: int = 1, last: int | None = None) -> Blame:
    """Blame the file as it is on disk, from line `first` through line `last`."""
    if first < 1 or (last is not None and last < first):
        raise UsageError(f"{first},{last or ''} is not a range of lines. Lines count from 1, and FROM comes before TO.")
    project.last_step()
    catch_up(project)
    with project.index.analysis.reading():  # A later step would replace the origins.
        stored = _stored_file(project, path, analyzed := last_analyzed_step(project))
        recorded: Sequence[LineOrigin | None] = line_origins(project, stored, analyzed + 1)
    current = _file_on_disk(project, stored)
    origins = carry_over(recorded, line_hunks(stored.raw, current.raw), None)
    if first > max(1, len(origins)):
        raise UsageError(f"{path} has only {counted(len(origins), 'line')}, so it has no line {first}.")
    origins = origins[first - 1 : last]
    steps = {number: project.step(number) for number in {it.step for it in origins if it}}
    prompts = prompts_of_steps(project, [number for number, step in steps.items() if not step.pruned])
    text = current.raw.decode(decode_file(current.raw).encoding, "replace")
    texts = split_lines(text, ends_with_newline=text.endswith("\n") or not text)

    def blamed(line: int, origin: LineOrigin | None) -> BlamedLine:
        text, step = texts[line - 1].rstrip("\r"), steps[origin.step] if origin else None
        if not origin or not step or step.pruned or step.cause is Cause.BASELINE:
            return BlamedLine(line, text, step, None, None)
        if origin.by_git:
            return BlamedLine(line, text, step, None, "git")
        return BlamedLine(line, text, step, prompts.get(step.number), step.actor)

    lines = [blamed(line, origin) for line, origin in enumerate(origins, first)]
    named = sorted({it.prompt for it in lines if it.prompt})
    return Blame(lines, {number: prompt.text for number in named if (prompt := project.journal.prompts.get(number))})


def _stored_file(project: Project, path: str, step: int) -> FileVersion:
    if not (entry := project.shadow.entry(project.commit(step), path)):
        if project.shadow.has_path(project.commit(step), path):
            raise DriftError(f"{path or 'The root'} is a folder. Name a file.")
        if not project.is_replay and (project.root / path).is_file() and path not in project.index.steps.skipped(step):
            raise DriftError(f"{path} is not recorded yet. Unless it is ignored, `driftctl snapshot` records it.")
        raise missing_file_error(project, path, step)
    if entry.mode == LINK:
        raise DriftError(f"{path} is a symbolic link. Name the file that it points to.")
    return _text_file(path, entry.blob, project.shadow.read(entry.blob))


def _file_on_disk(project: Project, stored: FileVersion) -> FileVersion:
    """Return the stored version instead, if the file on disk is missing or is one that driftctl leaves alone."""
    if project.is_replay:
        return stored
    file, step = project.root / stored.path, project.last_step()
    if skip := project.index.steps.skipped(step).get(stored.path):
        project.reporter.warn(f"{stored.path} is stale: step {step} skipped it ({skip}), so this copy is older.")
    elif file.is_symlink() or not file.is_file():
        project.reporter.warn(f"{stored.path} is no longer on disk. This is the file at step {step}.")
    else:
        return _text_file(stored.path, "", file.read_bytes())
    return stored


def _text_file(path: str, blob: str, raw: bytes) -> FileVersion:
    version = FileVersion(path, blob, raw)
    if not version.raw and is_binary(as_utf8(raw)):
        raise DriftError(
            f"{path} is a binary file, so it has no lines. `driftctl log` lists the steps that changed it."
        )
    return version
