"""The clients whose transcripts can be read while they are written. Each is imported only when it is needed."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Protocol, cast

from driftctl.model import clients
from driftctl.text.json_fields import Record
from driftctl.transcripts.entries import Entry

CLIENTS = tuple(name for name, client in clients.CLIENTS.items() if client.has_transcripts)


class Client(Protocol):
    """A client's parser module. `state` carries small JSON data between the lines of a file, never message text."""

    CLIENT: str

    def recognizes(self, line: Record) -> bool: ...

    def entries(self, line: Record, state: Record) -> Iterator[Entry]:
        """Parse the next line of a file that is still being written."""

    def all_entries(self, path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
        """Parse a whole file. Unlike `entries`, this may remember every line, for example to drop duplicates."""

    def subagent_files(self, path: str, state: Record) -> list[str]: ...


def load_client(client: str) -> Client:
    return cast(Client, import_module(f"driftctl.transcripts.{client.replace('-', '_')}"))
