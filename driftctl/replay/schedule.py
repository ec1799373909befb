"""A first reading of the transcripts, which decides the order of their work. It keeps none of their text.

A store has one line of steps, but sessions run side by side. Those that overlap in one checkout share its files, so
they are replayed together, in the order of time. One in another checkout comes whole, before or after them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.calls import Usage
from driftctl.replay.edit import Action, Edit, resolve
from driftctl.replay.folders import Folders, find_folders
from driftctl.replay.project_history import ProjectHistory
from driftctl.replay.tool_edits import edits_of
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.text.phrases import counted
from driftctl.transcripts.entries import Prompt, max_usage
from driftctl.transcripts.timeline import EndedCall, Moment, Timeline, read_timeline


class Stretch(NamedTuple):
    """A part of a transcript with no long pause."""

    start: float
    end: float
    file: Path
    folders: Folders
    checkout: str
    is_first: bool


@dataclass
class Schedule:
    stretches: list[Stretch] = field(default_factory=list)
    usage: dict[tuple[str, str], Usage] = field(default_factory=dict)
    """The fullest report of each reply, by client and id."""
    edited: set[str] = field(default_factory=set)
    problems: list[tuple[Path, str]] = field(default_factory=list)
    """Each transcript that was left out in whole or in part, and why."""

    def groups(self) -> list[list[Stretch]]:
        groups: list[list[Stretch]] = []
        latest: dict[str, list[Stretch]] = {}
        for stretch in sorted(self.stretches, key=lambda it: (it.start, it.end)):
            group = latest.get(stretch.checkout)
            if not group or stretch.start > max(it.end for it in group):
                group = latest[stretch.checkout] = []
                groups.append(group)
            group.append(stretch)
        return groups


def edits_in(moment: Moment) -> list[Edit]:
    return edits_of(moment.event, moment.position.folder) if isinstance(moment.event, EndedCall) else []


def make_schedule(
    named: Sequence[Path],
    found: Sequence[Path],
    recorded_in: Sequence[str],
    history: ProjectHistory,
    settings: Settings,
    reporter: Reporter,
) -> Schedule:
    """A transcript that was only `found` is left out silently if it is empty or about another project."""
    schedule, files = Schedule(), dict.fromkeys(found, False) | dict.fromkeys(named, True)
    known = {*map(str, history.checkouts), *(resolve("", it) for it in recorded_in)}
    queue = list(files)
    for done, file in enumerate(queue):
        reporter.progress("Reading transcripts", done, len(queue))
        try:
            timeline = read_timeline(file, settings.limits_transcript_line, str(history.root))
        except DriftError as error:
            schedule.problems.append((file, str(error)))
            continue
        if not timeline or not any(isinstance(it.event, Prompt | EndedCall) for it in timeline.moments):
            schedule.problems += [(file, f"{file} holds no session.")] if files[file] else []
        elif not (problem := _add(schedule, file, timeline, known, history, settings.session_gap)):
            for damaged, lines in timeline.damage.items():
                message = f"{damaged} has {counted(lines, 'line')} that cannot be read. The rest of it is replayed."
                schedule.problems.append((damaged, message))
        elif done < len(files) and len(files) > 1:
            queue.append(file)  # A later transcript may show that its folder was the project.
        elif files[file]:
            schedule.problems.append((file, problem))
    return schedule


def _add(
    schedule: Schedule, file: Path, timeline: Timeline, known: set[str], history: ProjectHistory, gap: float
) -> str | None:
    """Add a transcript's stretches, and its checkouts to `known`, or return why it is left out."""
    moments, edits = timeline.moments, list(map(edits_in, timeline.moments))
    position = moments[0].position
    start, is_ours = resolve("", position.folder), history.has_commit(position.commit)
    every_edit = (edit for own in edits for edit in own)
    if not (folders := find_folders(history, known, start, every_edit, moments[0].time, is_ours=is_ours)):
        return (
            f"{file} was recorded in {position.folder}, and nothing in it shows that this is the same project.\n"
            "If it is, give that project's folder with --recorded-in."
        )
    known.update(folders.roots)
    for first, end in pairwise(_boundaries(moments, gap)):
        paths = [path for own in edits[first:end] for it in own if it.action is not Action.READ for path in _paths(it)]
        schedule.edited.update(filter(None, map(folders.relative, paths)))
        roots = Counter(filter(None, map(folders.root_of, paths or [resolve("", moments[first].position.folder)])))
        checkout = roots.most_common(1)[0][0] if roots else folders.root_of(start) or str(history.root)
        is_first = not first and checkout == folders.root_of(start)
        schedule.stretches.append(
            Stretch(moments[first].time, moments[end - 1].time, file, folders, checkout, is_first)
        )
    for usage in (it.event for it in moments if isinstance(it.event, Usage)):
        key = timeline.client, usage.id
        schedule.usage[key] = max_usage(schedule.usage.get(key, usage), usage)
    return None


def _paths(edit: Edit) -> Iterator[str]:
    return filter(None, (edit.path, edit.new_path))


def _boundaries(moments: Sequence[Moment], gap: float) -> Iterator[int]:
    yield 0
    for index, (previous, moment) in enumerate(pairwise(moments), 1):
        if moment.time - previous.time >= max(gap, 1):
            yield index
    yield len(moments)
