"""Turning the transcripts of past sessions into steps, prompts and calls. Nothing in a transcript is ever run."""

import heapq
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.agent_events import Actor
from driftctl.model.calls import Message, Usage
from driftctl.model.prompts import Spend
from driftctl.model.steps import Cause, Skip, Step
from driftctl.replay.edit import Action, Edit
from driftctl.replay.journal_writer import JournalWriter, Task
from driftctl.replay.project_history import Certainty, ProjectHistory
from driftctl.replay.rebuilt_files import RebuiltFiles
from driftctl.replay.schedule import Schedule, Stretch, edits_in, make_schedule
from driftctl.replay.step_writer import StepWriter
from driftctl.replay.store import choose_store, empty_store, remember_lost_files
from driftctl.replay.tool_edits import call_folder
from driftctl.storage.journal.journal import open_journal
from driftctl.storage.location import Location, is_too_wide, refuse_wide_root
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename
from driftctl.system.reporter import Reporter
from driftctl.text.redaction import redact_name
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.tool_input import call_key, command_of
from driftctl.transcripts.entries import Instruction, Prompt
from driftctl.transcripts.timeline import EndedCall, Moment, read_timeline
from driftctl.worktree.git.commits import Objects, top_level
from driftctl.worktree.git.layout import on_disk, work_tree_of

_MIN_UNIQUE_ID = 16
"""A shorter id, such as a counter, may be used by unrelated sessions."""


class LostFile(NamedTuple):
    """A file that an agent wrote, and that is now neither on disk nor in git."""

    path: str
    step: int


@dataclass(frozen=True)
class SessionReplay:
    root: Path
    store: Path
    transcripts: int
    sessions: int
    prompts: int
    start: float
    end: float
    steps: Mapping[Cause, int]
    files: int
    """The number of files that agents wrote."""
    spend: Spend
    bases: Mapping[Certainty, int]
    shell_writes: int
    """The number of commands that wrote files in a way that cannot be rebuilt."""
    outside: int
    """The number of edited files outside the project."""
    skipped: Mapping[str, Skip]
    lost: Sequence[LostFile]
    """The latest first."""
    problems: Sequence[tuple[Path, str]]


def replay_sessions(
    location: Location,
    named: Sequence[Path],
    found: Sequence[Path],
    recorded_in: Sequence[str],
    settings: Settings,
    reporter: Reporter,
) -> SessionReplay:
    """Replay the transcripts that the user `named`, and those of the ones `found` that are about this project."""
    git.require_version()
    refuse_wide_root(root := location.root)
    if (work_tree := work_tree_of(root)) and not is_too_wide(work_tree):
        root = top_level(root)
    store_dir = choose_store(location, root)
    with closing(Objects(root)) as objects:
        history = ProjectHistory(root, objects, settings.limits_file_size)
        schedule = make_schedule(named, found, recorded_in, history, settings, reporter)
        if not schedule.stretches:
            reasons = [reason for _, reason in schedule.problems] or [f"No saved session is about {root}."]
            raise DriftError("\n".join(reasons))
        for _, reason in schedule.problems:
            reporter.warn(reason)
        with empty_store(store_dir, root, settings) as shadow, open_journal(store_dir) as journal:
            steps = StepWriter(root, shadow, objects, settings, schedule.edited)
            player = _Player(schedule, history, steps, JournalWriter(journal, settings), settings)
            with journal.db.transaction(), shadow.writing(sys.maxsize):
                for done, group in enumerate(groups := schedule.groups()):
                    reporter.progress("Replaying sessions", done, len(groups))
                    player.play(group)
                lost = player.lost_files()
                remember_lost_files(journal, {it.path: player.transcript_of(it.path) for it in lost})
            assert steps.tip
            shadow.publish(steps.tip)
            return SessionReplay(
                root,
                store_dir,
                transcripts=len({it.file for it in schedule.stretches}),
                sessions=journal.last_session_number(),
                prompts=journal.prompts.last_number(),
                start=min(it.start for it in schedule.stretches),
                end=max(it.end for it in schedule.stretches),
                steps=steps.causes,
                files=len(player.files.written),
                spend=journal.spend.total(),
                bases=player.bases,
                shell_writes=player.shell_writes,
                outside=len(player.outside),
                skipped=player.files.skipped,
                lost=lost,
                problems=schedule.problems,
            )


class _Part(NamedTuple):
    """A stretch, with its moments loaded."""

    stretch: Stretch
    task: Task
    moments: Sequence[Moment]


class _Player:
    def __init__(
        self, schedule: Schedule, history: ProjectHistory, steps: StepWriter, journal: JournalWriter, settings: Settings
    ) -> None:
        self._usage = schedule.usage
        self._history = history
        self._steps = steps
        self._journal = journal
        self._read = lru_cache(3)(lambda file: read_timeline(file, settings.limits_transcript_line, str(history.root)))
        self._tasks: dict[str, Task] = {}
        self._transcripts: dict[str, Path] = {}
        self._played: set[int] = set()
        self.files = RebuiltFiles(steps, history)
        self.bases: Counter[Certainty] = Counter()
        self.shell_writes = 0
        self.outside: set[str] = set()

    def play(self, group: Sequence[Stretch]) -> None:
        parts = [part for stretch in group if (part := self._load(stretch))]
        begun: set[str] = set()
        streams = ([(it, part) for it in part.moments] for part in parts)
        for moment, part in heapq.merge(*streams, key=lambda it: it[0].time):
            task, event = part.task, moment.event
            is_new = self._journal.join_session(task, moment.time)
            step = Step(0, task.session, moment.time, Cause.EDIT, Actor.AGENT.value)
            if is_new or task.name not in begun:
                begun.add(task.name)
                running = [it for it in parts if it.stretch.start <= moment.time <= it.stretch.end]
                self._begin([it for it in running if it.task is task], step, {it.task.name for it in running})
            match event:
                case Prompt():
                    self._journal.prompt(task, event.text or "", moment.time, self._steps.last)
                case Instruction():
                    self._journal.instruction(task, event)
                case Message():
                    task.reply = event.text
                case Usage() if usage := self._usage.pop((task.client, event.id), None):
                    self._journal.charge(task, usage, moment.time)
                case EndedCall():
                    self._call(part, moment, event, step)
        for part in parts:
            self._journal.end_prompt(part.task)

    def lost_files(self) -> list[LostFile]:
        history = self._history
        return [
            LostFile(path, it.step)
            for path, it in sorted(self.files.written.items(), key=lambda it: -it[1].step)
            if not any(os.path.lexists(on_disk(folder, path)) for folder in history.checkouts)
            and not history.has_blob(it.blob)
            and not history.is_committed(path)
        ]

    def transcript_of(self, path: str) -> Path:
        return self._transcripts[self.files.written[path].task]

    def _load(self, stretch: Stretch) -> _Part | None:
        """Read the stretch again, without what a fork, a resumed session or a copy repeats of an earlier one."""
        if not (timeline := self._read(stretch.file)):
            return None
        name = redact_name(timeline.session)
        self._transcripts[name] = stretch.file
        moments = [it for it in timeline.moments if stretch.start <= it.time <= stretch.end]
        keys = list(_keys(moments))
        own = [it for it, key in zip(moments, keys, strict=True) if key not in self._played]
        self._played.update(keys)
        has_work = any(isinstance(it.event, Prompt | EndedCall) for it in own) or (own and name in self._tasks)
        return _Part(stretch, self._tasks.setdefault(name, Task(name, timeline.client)), own) if has_work else None

    def _begin(self, parts: Sequence[_Part], step: Step, running: set[str]) -> None:
        moments, stretch = [(part, it) for part in parts for it in part.moments], parts[0].stretch
        if self._steps.last and all(is_read_only(it.event.use) for _, it in moments if isinstance(it.event, EndedCall)):
            return
        edits = [edit for part, it in moments for edit in self._edits(part, it)]
        edited = {it.path for it in edits if it.action is not Action.READ}
        first_seen = {it.path: it for it in reversed(edits)}
        paths = sorted(dict.fromkeys(it.path for it in edits), key=lambda path: path not in edited)
        position = parts[0].moments[0].position
        position = position if stretch.is_first else position._replace(commit="")
        compared = {path: first_seen[path] for path in paths if not self._steps.exclusion(path)}
        base = self._history.find_base(stretch.checkout, position, step.time, compared)
        self.bases[base.certainty] += bool(edited)
        self.files.begin(stretch.checkout, base, step, running, {it for it in edited if first_seen[it].before is None})

    def _edits(self, part: _Part, moment: Moment) -> Iterator[Edit]:
        """Yield a call's edits in the project, with relative paths."""
        relative = part.stretch.folders.relative
        for edit in edits_in(moment):
            if edit.new_path in part.stretch.folders.roots:
                edit = edit._replace(new_path=f"{edit.new_path}/{basename(edit.path)}")
            if not (path := relative(edit.path)):
                self.outside.update([edit.path] if edit.action in (Action.WRITE, Action.CHANGE) else ())
            else:
                yield edit._replace(path=path, new_path=(edit.new_path and relative(edit.new_path)) or "")

    def _call(self, part: _Part, moment: Moment, call: EndedCall, step: Step) -> None:
        folders, folder = part.stretch.folders, call_folder(call, moment.position.folder)
        edits = list(self._edits(part, moment))
        before = self.files.apply(edits, step, part.task.name)
        root, steps = folders.root_of(folder), (before, self._steps.last)
        inner = None if root is None else folders.relative(folder) or "."
        wrote = self._journal.call(part.task, call, root or part.stretch.checkout, inner, steps)
        self.shell_writes += wrote and not edits and command_of(call.use.tool, call.use.input) is not None


def _keys(moments: Sequence[Moment]) -> Iterator[int]:
    """Yield a hash of each moment that is the same in every copy of the conversation.

    Codex gives a copy new times, and earlier versions give a prompt no id. So what has no id of its own goes by the
    next call or reply that has one.
    """
    keys, following = [], None
    for moment in reversed(moments):
        event = moment.event
        name = event.use.id if isinstance(event, EndedCall) else event.id if isinstance(event, Usage | Prompt) else ""
        own = name if len(name) >= _MIN_UNIQUE_ID else None
        place = own or (not name and following) or (name, moment.time)
        content = call_key(event.use.tool, event.use.input) if isinstance(event, EndedCall) else event[0]
        keys.append(hash((place, content)))
        following = own or following
    return reversed(keys)
