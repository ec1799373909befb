"""The clients whose transcripts can be read while they are written. Each is imported only when it is needed."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Protocol, cast

from driftctl.model import clients
from driftctl.text.json_fields import Record
from driftctl.transcripts.entries import Entry

CLIENTS = tuple(name for name, client in clients.CLIENTS.items() if client.has_transcripts)


class Client(Protocol):
    """`state` is what one file's earlier lines left for its later ones. It is small, JSON, and holds no one's words."""

    CLIENT: str

    def recognises(self, line: Record) -> bool: ...

    def entries(self, line: Record, state: Record) -> Iterator[Entry]:
        """Of one more line."""

    def all_entries(self, path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
        """Of a whole file, with what can only be known by remembering all of it."""

    def subagent_files(self, path: str, state: Record) -> list[str]: ...


def load(client: str) -> Client:
    return cast(Client, import_module(f"driftctl.transcripts.{client.replace('-', '_')}"))
