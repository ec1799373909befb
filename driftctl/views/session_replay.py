"""Shows the summary of a replay of sessions."""

import os
from collections.abc import Iterator
from pathlib import Path

from driftctl.model.steps import Cause, Skip
from driftctl.replay.project_history import Certainty
from driftctl.replay.sessions import LostFile, SessionReplay
from driftctl.system.paths import command_line, shell_quote
from driftctl.text.costs import full_cost
from driftctl.text.phrases import counted, listed
from driftctl.views import json
from driftctl.views.formatting import iso_time, local_time
from driftctl.views.terminal import Terminal
from driftctl.worktree.git.layout import on_disk

_MAX_LOST, _MAX_NAMES = 3, 3


def show_session_replay(terminal: Terminal, replay: SessionReplay) -> None:
    days = " to ".join(dict.fromkeys(local_time(it)[:10] for it in (replay.start, replay.end)))
    source = f" from {counted(replay.transcripts, 'transcript')}, {days}"
    terminal.line((f"Replayed {counted(replay.sessions, 'session')}", "bold"), source)
    edits = f"{counted(replay.steps.get(Cause.EDIT, 0), 'edit')} to {counted(replay.files, 'file')}"
    terminal.line("  ", " · ".join(filter(None, (counted(replay.prompts, "prompt"), edits, full_cost(replay.spend)))))
    for heading, lines in (("Not in the transcripts", _unseen(replay)), ("Not stored", _left_out(replay))):
        for position, line in enumerate(lines):
            if not position:
                terminal.line((heading, "bold"))
            terminal.line("  ", line)
    if replay.lost:
        lost = counted(len(replay.lost), "file")
        terminal.line((f"{lost} that an agent wrote, now neither on disk nor in git", "bold"))
    for file in replay.lost[:_MAX_LOST]:
        terminal.line("  ", file.path)
        terminal.line("    ", (_recovery_command(replay, file), "dim"))
    if more := [it.path for it in replay.lost[_MAX_LOST:]]:
        terminal.line(f"  Also {listed(more, _MAX_NAMES)}. --json gives the command for each.")
    terminal.line(("To look further", "bold"))
    for command in _commands(replay):
        terminal.line("  ", (command, "dim"))


def _unseen(replay: SessionReplay) -> Iterator[str]:
    if count := replay.shell_writes:
        yield f"What {counted(count, 'shell command')} wrote."
    if count := replay.steps.get(Cause.UNSEEN, 0):
        yield f"Who made {counted(count, 'change')} that later edits revealed. `log` and `blame` mark them as unseen."
    if count := replay.bases.get(Certainty.GUESSED, 0):
        yield f"Which commit {counted(count, 'session')} began on. The likeliest one is used."
    if count := replay.bases.get(Certainty.MISSING, 0):
        yield f"Any commit that {counted(count, 'session')} began on. Only the files that were edited are known."


def _left_out(replay: SessionReplay) -> Iterator[str]:
    for reason in Skip:
        if paths := sorted(path for path, it in replay.skipped.items() if it is reason):
            yield f"{listed(paths, _MAX_NAMES)}: {'ignored' if reason is Skip.IGNORED else reason}"
    if replay.outside:
        yield f"{counted(replay.outside, 'file')} outside the project"


def session_replay_document(replay: SessionReplay) -> json.Document:
    return {
        "store": str(replay.store),
        "steps": sum(replay.steps.values()),
        "transcripts": replay.transcripts,
        "sessions": replay.sessions,
        "prompts": replay.prompts,
        "start": iso_time(replay.start),
        "end": iso_time(replay.end),
        "edits": replay.steps.get(Cause.EDIT, 0),
        "files": replay.files,
        **json.spend(replay.spend),
        "bases": {it.value: replay.bases.get(it, 0) for it in Certainty},
        "unseen_steps": replay.steps.get(Cause.UNSEEN, 0),
        "shell_writes": replay.shell_writes,
        "outside_files": replay.outside,
        "skipped": json.skipped(replay.skipped),
        "lost": [{"path": it.path, "step": it.step, "command": _recovery_command(replay, it)} for it in replay.lost],
        "problems": [{"file": str(file), "reason": reason} for file, reason in replay.problems],
        "commands": _commands(replay),
    }


def _recovery_command(replay: SessionReplay, file: LostFile) -> str:
    """Return a shell line that puts the file back, from the current folder."""
    target = on_disk(replay.root, file.path)
    name = os.path.relpath(target) if Path.cwd().is_relative_to(replay.root) else str(target)
    name = f"./{name}" if name.startswith(("-", ":")) else name
    show = command_line(["--store", str(replay.store), "show", "--step", str(file.step), name])
    make_folder = "" if os.path.isdir(target.parent) else f"mkdir -p {shell_quote(os.path.dirname(name))} && "
    return f"{make_folder}{show} > {shell_quote(name)}"


def _commands(replay: SessionReplay) -> list[str]:
    commands = ("prompts", "drift", "drift tree", "report")
    return [command_line(["--store", str(replay.store), *words.split()]) for words in commands]
