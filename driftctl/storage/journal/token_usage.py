"""The journal's tables of how far each transcript has been read, and which model replies are already counted."""

import json
from typing import Any

from driftctl.model.calls import Usage
from driftctl.storage.database import Database

SCHEMA = """
CREATE TABLE transcripts (
    client TEXT, task TEXT, time REAL NOT NULL, cursor JSON_TEXT NOT NULL, PRIMARY KEY (client, task)
);
CREATE TABLE replies (
    client TEXT, id TEXT, time REAL NOT NULL, usage JSON_TEXT NOT NULL, PRIMARY KEY (client, id)
) WITHOUT ROWID
"""


class Replies:
    def __init__(self, db: Database) -> None:
        self._db = db

    def cursor(self, client: str, task: str) -> dict[str, Any] | None:
        sql = "SELECT cursor FROM transcripts WHERE client = ? AND task = ?"
        cursor: dict[str, Any] | None = self._db.value(sql, client, task)
        return cursor

    def set_cursor(self, client: str, task: str, time: float, cursor: dict[str, Any]) -> None:
        self._db.run("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?, ?)", client, task, time, json.dumps(cursor))

    def recorded_usage(self, client: str, reply: str) -> Usage | None:
        fields = self._db.value("SELECT usage FROM replies WHERE client = ? AND id = ?", client, reply)
        return Usage.from_stored(reply, fields) if fields else None

    def put(self, client: str, time: float, usage: Usage) -> None:
        fields = json.dumps(usage[1:])
        self._db.run("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", client, usage.id, time, fields)

    def price_cards(self) -> dict[str, Any]:
        return dict(self._db.get("price_cards", {}))

    def set_price_cards(self, cards: dict[str, Any]) -> None:
        self._db.put("price_cards", cards)
