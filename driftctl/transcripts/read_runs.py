"""Reads the runs in a saved transcript, API history or runs file. The format is detected from the content."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, starmap
from pathlib import Path
from typing import TypeVar

from driftctl.config.settings import MAX_TRANSCRIPT_LINE
from driftctl.model.calls import Run
from driftctl.system.errors import DriftError
from driftctl.text.decoding import well_formed
from driftctl.text.json_fields import Record
from driftctl.transcripts import runs_format, swe_agent
from driftctl.transcripts.clients import CLIENTS, Client, load_client
from driftctl.transcripts.entries import Entry, Speaker
from driftctl.transcripts.json_stream import NotJson, TruncatedJson, read_records
from driftctl.transcripts.llm_api import histories
from driftctl.transcripts.run_builder import build_runs

_T = TypeVar("_T")
_MAX_UNRECOGNIZED_LINES = 10_000
"""No client writes this many lines of metadata before its first message."""


class UnknownFormat(DriftError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is in an unknown format.\n"
            "Give a transcript of Claude Code, Codex, Gemini CLI, Pi or SWE-agent, "
            "an Anthropic or OpenAI history, or a runs file."
        )


def read_runs(path: Path, line_limit: int = MAX_TRANSCRIPT_LINE) -> Iterator[Run]:
    """Yield the file's runs, and those of subagents that the client keeps in other files. An empty file has none."""
    records = read_records(path, line_limit)
    yield from _parse_known(path, records, lambda first, lines: _parse_runs(first, lines, path, line_limit)) or ()


def read_entries(path: Path, line_limit: int, damage: Counter[Path]) -> tuple[str, Iterator[Entry]] | None:
    """Return the name of the client that wrote a transcript, and the entries of it and its subagents."""

    def parse(first: Record, lines: Iterator[Record]) -> tuple[str, Iterator[Entry]] | None:
        if not (client := _client_of(first)):
            return None
        return client.CLIENT, _with_subagents(client, lines, path, line_limit, {path}, damage)

    return _parse_known(path, read_records(path, line_limit, damage), parse)


def _parse_known(
    path: Path, lines: Iterator[Record], parse: Callable[[Record, Iterator[Record]], _T | None]
) -> _T | None:
    """Parse the lines from the first one whose format `parse` knows. Return None for an empty file."""
    is_empty = True
    try:
        for first in islice(lines, _MAX_UNRECOGNIZED_LINES + 1):
            is_empty = False
            if (parsed := parse(first, chain([first], lines))) is not None:
                return parsed
    except TruncatedJson:
        raise DriftError(f"{path} is cut short: its JSON never ends. Copy it again.") from None
    except NotJson:
        is_empty = False
    if not is_empty:
        raise UnknownFormat(path)
    return None


def _client_of(line: Record) -> Client | None:
    return next((client for client in map(load_client, CLIENTS) if client.recognizes(line)), None)


def _parse_runs(first: Record, lines: Iterator[Record], path: Path, limit: int) -> Iterable[Run] | None:
    """Parse `lines` in the format of `first`. If that is unknown, return None without consuming them."""
    name, source = well_formed(path.name), well_formed(str(path))
    numbered = enumerate(lines, 1)
    if runs_format.recognizes(first):
        return (runs_format.parse_run(it, f"{name}#{n}") for n, it in numbered if runs_format.recognizes(it))
    if swe_agent.recognizes(first):
        named = ((it, name if n == 1 else f"{name}#{n}") for n, it in numbered)
        return (swe_agent.parse_run(it, run_name) for it, run_name in named if swe_agent.recognizes(it))
    if histories.is_body(first):
        bodies = ((it, name if n == 1 else f"{name}:{n}", f"{source}:{n}") for n, it in numbered)
        return chain.from_iterable(starmap(histories.parse_history, bodies))
    if client := _client_of(first):
        return build_runs(_with_subagents(client, lines, path, limit, {path}), name, source, client.CLIENT)
    if histories.is_message(first):
        return histories.parse_history(list(lines), name, source)
    return None


def _with_subagents(
    client: Client,
    lines: Iterator[Record],
    path: Path,
    limit: int,
    seen: set[Path],
    damage: Counter[Path] | None = None,
) -> Iterator[Entry]:
    state: Record = {}
    yield from client.all_entries(str(path), lines, state)
    for child in map(Path, client.subagent_files(str(path), state)):
        if child not in seen and child.is_file():
            seen.add(child)
            with suppress(NotJson):
                for entry in _with_subagents(client, read_records(child, limit, damage), child, limit, seen, damage):
                    # A subagent that its own file does not name is named after that file.
                    yield Speaker(well_formed(child.stem)) if isinstance(entry, Speaker) and not entry.agent else entry
