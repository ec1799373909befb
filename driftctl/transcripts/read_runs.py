"""A saved transcript, history or runs file as runs. The format is told from what the file holds."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from driftctl.config.settings import TRANSCRIPT_LINE
from driftctl.model.calls import Run
from driftctl.system.errors import DriftError
from driftctl.text.decoding import well_formed
from driftctl.text.json_fields import Record
from driftctl.transcripts import runs_format, swe_agent
from driftctl.transcripts.clients import CLIENTS, Client, load
from driftctl.transcripts.entries import Entry, Speaker
from driftctl.transcripts.json_stream import CutShort, NotJson, records_in
from driftctl.transcripts.llm_api import histories
from driftctl.transcripts.run_builder import assemble

_STRANGERS = 10_000
"""No client writes this many lines of bookkeeping before its first message."""


class UnknownFormat(DriftError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is in an unknown format.\n"
            "Give a transcript of Claude Code, Codex, Gemini CLI, Pi or SWE-agent, "
            "an Anthropic or OpenAI history, or a runs file."
        )


def read_runs(path: Path, line_limit: int = TRANSCRIPT_LINE) -> Iterator[Run]:
    """With those of its subagents, where the client keeps them in other files. An empty file has none."""
    name = well_formed(path.name)
    lines = records_in(path, line_limit)
    strangers = 0
    try:
        for first in lines:
            if (runs := _runs(first, chain([first], lines), path, name, line_limit)) is not None:
                yield from runs
                return
            if (strangers := strangers + 1) > _STRANGERS:
                break
    except CutShort:
        raise DriftError(f"{path} is cut short: its JSON never ends. Copy it again.") from None
    except NotJson:
        strangers = 1
    if strangers:
        raise UnknownFormat(path)


def _runs(first: Record, lines: Iterator[Record], path: Path, name: str, limit: int) -> Iterator[Run] | None:
    place = well_formed(str(path))
    numbered = enumerate(lines, 1)
    if runs_format.recognises(first):
        return (runs_format.run_of(it, f"{name}#{n}") for n, it in numbered if runs_format.recognises(it))
    if swe_agent.recognises(first):
        labelled = ((it, name if n == 1 else f"{name}#{n}") for n, it in numbered)
        return (swe_agent.run_of(it, label) for it, label in labelled if swe_agent.recognises(it))
    if histories.is_body(first):
        return (
            run
            for n, it in numbered
            for run in histories.runs_in(it, name if n == 1 else f"{name}:{n}", f"{place}:{n}")
        )
    for client in map(load, CLIENTS):
        if client.recognises(first):
            return iter(assemble(_with_subagents(client, lines, path, limit, {path}), name, place, client.CLIENT))
    if histories.is_message(first):
        return iter(histories.runs_in(list(lines), name, place))
    return None


def _with_subagents(
    client: Client, lines: Iterator[Record], path: Path, limit: int, seen: set[Path]
) -> Iterator[Entry]:
    state: Record = {}
    yield from client.all_entries(str(path), lines, state)
    for child in map(Path, client.subagent_files(str(path), state)):
        if child not in seen and child.is_file():
            seen.add(child)
            try:
                yield from _as_subagent(_with_subagents(client, records_in(child, limit), child, limit, seen), child)
            except NotJson:
                continue


def _as_subagent(entries: Iterator[Entry], path: Path) -> Iterator[Entry]:
    for entry in entries:
        yield Speaker(well_formed(path.stem)) if isinstance(entry, Speaker) and not entry.agent else entry
