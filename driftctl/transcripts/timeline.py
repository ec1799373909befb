"""Reads a transcript as one list of what happened, in the order of time, with its subagents' work in place."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from driftctl.model.calls import Message, ToolUse, Usage
from driftctl.system.errors import DriftError
from driftctl.text.decoding import well_formed
from driftctl.text.json_fields import Record
from driftctl.transcripts.entries import (
    Details,
    Entry,
    Instruction,
    Position,
    Prompt,
    Speaker,
    ToolCall,
    ToolResult,
    Wrapper,
    parse_time,
)
from driftctl.transcripts.read_runs import UnknownFormat, read_entries


class EndedCall(NamedTuple):
    use: ToolUse
    started: float
    details: Record


class Moment(NamedTuple):
    time: float
    agent: str
    """Empty for the main agent."""
    position: Position
    """For a call, where it began."""
    event: Prompt | Instruction | Message | EndedCall | Usage


class Timeline(NamedTuple):
    client: str
    session: str
    moments: Sequence[Moment]
    damage: Counter[Path]
    """The number of lines that could not be read, in each file that has any."""


def read_timeline(path: Path, line_limit: int, default_folder: str) -> Timeline | None:
    """Return None for an empty file. `default_folder` is for a client that does not log where it ran."""
    if os.path.exists(path) and not path.is_file():  # A replay reads each transcript twice, so a pipe will not do.
        raise DriftError(f"{path} is not a regular file. Name saved transcripts.")
    damage: Counter[Path] = Counter()
    try:
        found = read_entries(path, line_limit, damage)
    except UnknownFormat:
        raise DriftError(f"{path} is not a transcript of Claude Code, Codex, Gemini CLI or Pi.") from None
    if not found:
        return None
    moments = list(_moments(found[1]))
    session = next((it.position.session for it in reversed(moments) if not it.agent), "")
    session = session or next((it.position.session for it in moments), "") or well_formed(path.stem)
    start = next((it.time for it in moments if it.time), 0) or path.stat().st_mtime
    folder = next((it.position.folder for it in moments if it.position.folder), default_folder)
    placed = (it if it.position.folder else it._replace(position=it.position._replace(folder=folder)) for it in moments)
    dated = (it if it.time else it._replace(time=start) for it in placed)
    return Timeline(found[0], session, sorted(dated, key=lambda it: it.time), damage)


def _moments(entries: Iterable[Entry]) -> Iterator[Moment]:
    """A call counts from its result, and one that has none is left out. An agent's clock never runs backwards."""
    moments: list[Moment | None] = []
    position, agent, time = Position(), "", 0.0
    clocks: dict[str, float] = {}
    started: dict[tuple[str, str], tuple[ToolCall, float, Position]] = {}
    ended: dict[tuple[str, str], tuple[int, ToolResult]] = {}
    details: dict[str, Record] = {}
    for entry in entries:
        if isinstance(entry, Position):
            position = Position(
                *(new if new and "\0" not in new else old for new, old in zip(entry, position, strict=True))
            )
            time = parse_time(position.time) or time
        elif isinstance(entry, Speaker):
            agent = entry.agent
        elif isinstance(entry, Details):
            details[entry.id] = details.get(entry.id, {}) | entry.fields
        else:
            now = clocks[agent] = max(time, clocks.get(agent, 0))
            match entry:
                case ToolCall() if not (entry.may_be_duplicate and (agent, entry.id) in started):
                    started[agent, entry.id] = entry, now, position
                    ended.pop((agent, entry.id), None)
                case ToolResult() if (key := (agent, entry.id)) in started:
                    if key in ended and ended[key][1].exit_status is not None:
                        continue
                    if key not in ended:
                        moments.append(None)
                    index = ended[key][0] if key in ended else len(moments) - 1
                    call, began, where = started[key]
                    ended[key] = index, entry
                    finished = EndedCall(call.with_result(entry), began or now, details.get(entry.id, {}))
                    moments[index] = Moment(now, agent, where, finished)
                case Prompt() | Instruction() | Message(is_reasoning=False) if not agent:
                    moments.append(Moment(now, agent, position, entry))
                case Usage() if entry.tokens:
                    moments.append(Moment(now, agent, position, entry))
                case Wrapper():
                    started.pop((agent, entry.id), None)
    return filter(None, moments)
