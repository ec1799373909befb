"""What has yet to be exported. Nothing is copied for it: the journal only notes how far export has come."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from driftctl.journal import exporting
from driftctl.journal.events import Journal
from driftctl.model.settings import Settings
from driftctl.workflows.outbound import spans
from driftctl.workflows.outbound.spans import Span

_KEY = "export_spans"
_BATCH = 512


class _Cursor(NamedTuple):
    call: int = 0
    run: int = 0
    unsent: Sequence[int] = ()
    """Runs up to that one."""


class Backlog:
    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._journal, self._settings, db = journal, settings, journal.db
        cursor = _Cursor(**db.get(_KEY, {}))
        states = exporting.run_states(db, cursor.run, cursor.unsent, time.time() - settings.session_gap)
        ended = [number for number, is_over, is_used in states if is_over and is_used]
        waiting = exporting.count_calls(db, cursor.call)
        self.runs = ended[-settings.export_backlog :]
        self.calls = min(waiting, settings.export_backlog)
        self.passed_over = waiting - self.calls + len(ended) - len(self.runs)
        last_run = max([cursor.run, *(it[0] for it in states)])
        # A client may open a run with its session, and give it a request hours later.
        unused = [number for number, is_over, is_used in states if is_over and not is_used][-_BATCH:]
        self._cursor = _Cursor(
            exporting.skip_calls(db, cursor.call, waiting - self.calls) if waiting > self.calls else cursor.call,
            last_run,
            sorted([*(number for number, is_over, _ in states if not is_over), *unused, *self.runs]),
        )

    def batches(self) -> Iterator[list[Span]]:
        """To ask for the next says that the last has arrived."""
        db, identity, with_content = self._journal.db, self._journal.identity, self._settings.export_content
        while self.calls and (calls := exporting.calls_after(db, self._cursor.call, min(_BATCH, self.calls))):
            yield [spans.of_call(identity, it, with_content=with_content) for it in calls]
            self.calls -= len(calls)
            self._advance(self._cursor._replace(call=calls[-1].number))
        while numbers := self.runs[:_BATCH]:
            yield [spans.of_run(identity, it, with_content=with_content) for it in exporting.runs(db, numbers)]
            del self.runs[:_BATCH]
            self._advance(self._cursor._replace(unsent=sorted(set(self._cursor.unsent) - set(numbers))))

    def _advance(self, cursor: _Cursor) -> None:
        self._cursor = cursor
        self._journal.db.put(_KEY, cursor._asdict())
