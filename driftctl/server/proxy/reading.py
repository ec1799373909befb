"""The worker's first thread. It reads requests and replies, never waits for the store, and queues what must."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from driftctl.model.agent_events import Agent
from driftctl.model.errors import DriftError
from driftctl.model.exchanges import Question, Reply, has_unique_id
from driftctl.server.proxy.codings import Decoder
from driftctl.server.proxy.messages import (
    Answered,
    Asked,
    Cleared,
    Foreseen,
    Found,
    Limited,
    Order,
    Piece,
    Recorded,
    Replying,
    Report,
    Setup,
    Stopped,
)
from driftctl.text.redaction import MASK
from driftctl.transcripts.protocols import Protocol, with_instructions
from driftctl.transcripts.questions import abridged, conversation_of, question_in
from driftctl.transcripts.replies import ReplyReader
from driftctl.transcripts.shapes import Record, parsed, record, string
from driftctl.workflows.live import faults, switches
from driftctl.workflows.proxied.history import may_be_looping, may_lead_to_loop
from driftctl.workflows.proxied.limits import Room, note_answer
from driftctl.workflows.proxied.replies import note_reply, note_thinking
from driftctl.workflows.proxied.requests import Powers, hear

K = TypeVar("K")
T = TypeVar("T")
Job = Callable[[], None]
_REMEMBERED = 256
_THINKING_STEP = 200
"""Characters by which reasoning must grow before it is judged again."""


@dataclass
class _Exchange:
    number: int
    protocol: Protocol
    question: Question
    model: str
    conversation: str | None
    """If the service keeps the history: the conversation's id, or nothing where the reply's will do."""
    keys: list[str]
    is_continued: bool
    """The request held only the end of its history."""
    reply: tuple[Decoder, ReplyReader] | None = None
    is_left_out: bool = False
    is_being_judged: bool = False
    judged_length: int = 0


class Reading:
    """`queue` takes a job for the store's thread, or says that too many are waiting."""

    def __init__(self, setup: Setup, send: Callable[[Report], None], queue: Callable[[Job], bool]) -> None:
        self._location, self._settings, self._wants_brief = setup
        self._send = send
        self._queue = queue
        self._exchanges: dict[int, _Exchange] = {}
        self._keys: dict[str, None] = {}
        self._kept: dict[str, Question] = {}
        """Of histories that the service keeps: the run, and the calls that it awaits."""
        self._briefs: dict[str, tuple[str, float]] = {}
        """By task, with the time of its last request."""
        self._rooms: dict[Agent, Room | None] = {}
        self._is_limited = bool(self._settings.guard_budget)

    def take(self, order: Order) -> None:
        try:
            if isinstance(order, Asked):
                self._read_request(order)
            elif exchange := self._exchanges.get(order.number):
                self._read_reply(exchange, order)
        except Exception as error:
            self._exchanges.pop(order.number, None)
            self._pass_over(order.number)
            # Any other error may quote the body.
            unread = DriftError(f"The proxy forwarded a body unread: {type(error).__name__}.")
            faults.log_fault(self._location.root, error if isinstance(error, DriftError | ImportError) else unread)

    def _pass_over(self, number: int) -> None:
        self._send(Cleared(number))
        self._send(Recorded(number))

    def _read_request(self, asked: Asked) -> None:
        for key in asked.keys:
            _remember(self._keys, key, None)
        body = record(parsed(Decoder(asked.coding, self._settings.limits_proxy_request).decode(asked.body)))
        headers = {name: _without(value, self._keys) for name, value in asked.headers.items()}
        earlier = self._kept.get(string(body.get("previous_response_id")) or conversation_of(body))
        glance = question_in(asked.protocol, abridged(body), headers, earlier)
        if not glance or switches.is_paused(self._location):
            self._pass_over(asked.number)
            return
        brief = self._known_brief(glance)
        lacks_brief = self._wants_brief and not glance.is_aside and brief is None
        waits = asked.is_awaited and not asked.is_hurried
        waits = waits and (
            lacks_brief or self._may_be_over(glance) or (asked.is_watched and bool(earlier or may_be_looping(glance)))
        )
        if not waits:
            self._send(Cleared(asked.number, _briefed(asked.protocol, body, brief)))
        question = question_in(asked.protocol, body, headers, earlier) or glance
        is_kept = asked.protocol is Protocol.RESPONSES and body.get("store") is not False
        facts = string(body.get("model")), conversation_of(body) if is_kept else None, list(self._keys), bool(earlier)
        exchange = self._exchanges[asked.number] = _Exchange(asked.number, asked.protocol, question, *facts)
        powers = Powers(can_refuse=waits, can_ask=asked.is_watched, wants_brief=lacks_brief)
        if not self._queue(partial(self._record, exchange, powers, body if waits else {}, brief)):
            raise DriftError("The store is so far behind that the proxy left a request out.")

    def _may_be_over(self, question: Question) -> bool:
        if not self._is_limited or question.is_opening or question.is_aside:
            return False
        return not (room := self._rooms.get(question.agent)) or room.is_passed_by(question)

    def _known_brief(self, question: Question) -> str | None:
        text, time_given = self._briefs.get(question.agent.task, ("", 0))
        if question.is_aside or time.time() - time_given >= self._settings.session_gap:
            return None
        self._briefs[question.agent.task] = text, time.time()
        return text

    def _record(self, exchange: _Exchange, powers: Powers, body: Record, brief: str | None) -> None:
        """On the store's thread. The request is still waiting if it can be refused."""
        location, question = self._location, exchange.question
        heard = hear(location, question, exchange.keys, powers)
        exchange.is_left_out = bool(heard and heard.is_left_to_hooks)
        if heard and heard.brief:
            brief = heard.brief
            _remember(self._briefs, question.agent.task, (brief, time.time()))
        if heard and not heard.is_left_to_hooks:
            self._note_room(question.agent, heard.room)
        if heard and heard.findings:
            self._send(Found(heard.findings))
        if powers.can_refuse:
            self._send(Cleared(exchange.number, _briefed(exchange.protocol, body, brief), heard and heard.objection))
        logged = [] if heard or switches.is_paused(location) else faults.faults_since(location.root, 0)
        self._send(Recorded(exchange.number, logged[-1].message if logged else None))

    def _note_room(self, agent: Agent, room: Room | None) -> None:
        _remember(self._rooms, agent, room)
        if bool(room) != self._is_limited:
            self._is_limited = bool(room)
            self._send(Limited(self._is_limited))

    def _read_reply(self, exchange: _Exchange, order: Answered | Replying | Piece) -> None:
        if isinstance(order, Answered):
            self._queue(partial(note_answer, self._location, exchange.question.agent, goes_on=order.goes_on))
            return
        if isinstance(order, Replying):
            decoder = Decoder(order.coding, self._settings.limits_proxy_request)
            exchange.reply = decoder, ReplyReader(exchange.protocol, is_stream=order.is_stream)
            return
        if order.is_last:
            del self._exchanges[order.number]
        if not exchange.reply:
            return
        decoder, reader = exchange.reply
        reader.feed(decoder.decode(order.content))
        if order.is_last:
            self._end(exchange, reader.finish())
        elif (
            not exchange.is_being_judged and abs(len(text := reader.thinking) - exchange.judged_length) > _THINKING_STEP
        ):
            exchange.is_being_judged, exchange.judged_length = True, len(text)
            self._queue(partial(self._judge_thinking, exchange, text))

    def _end(self, exchange: _Exchange, reply: Reply) -> None:
        if exchange.conversation is not None and (name := exchange.conversation or reply.id):
            _remember(self._kept, name, exchange.question._replace(calls=reply.calls, reasoning=()))
        if room := self._rooms.get(exchange.question.agent):
            self._rooms[exchange.question.agent] = room.after(reply)
        if self._is_harmless(exchange, reply):
            self._send(Foreseen(exchange.number, reply.calls[-1].id.encode()))
        if reply.usage and not reply.usage.model:
            reply = reply._replace(usage=reply.usage._replace(model=exchange.model))
        self._queue(partial(self._record_reply, exchange, reply))

    def _is_harmless(self, exchange: _Exchange, reply: Reply) -> bool:
        if not reply.calls or not has_unique_id(reply.calls[-1]) or exchange.is_continued:
            return False
        ahead = exchange.question._replace(is_opening=False, latest=len(reply.calls))
        return not self._may_be_over(ahead) and not may_lead_to_loop(exchange.question, reply.calls)

    def _record_reply(self, exchange: _Exchange, reply: Reply) -> None:
        if not exchange.is_left_out:
            self._send(Found(note_reply(self._location, exchange.question, reply, exchange.keys).findings))

    def _judge_thinking(self, exchange: _Exchange, text: str) -> None:
        if exchange.is_left_out or exchange.question.is_aside:
            return
        judged = note_thinking(self._location, exchange.question.agent, text, exchange.keys)
        if judged.findings:
            self._send(Found(judged.findings))
        if judged.stop:
            self._send(Stopped(exchange.number, judged.stop))
        exchange.is_being_judged = bool(judged.stop)


def _briefed(protocol: Protocol, body: Record, brief: str | None) -> bytes | None:
    if not brief:
        return None
    text = json.dumps(with_instructions(protocol, body, brief), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")  # Half of a surrogate pair goes back to being an escape.


def _without(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        text = text.replace(key, MASK)
    return text


def _remember(latest: dict[K, T], key: K, value: T) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > _REMEMBERED:
        del latest[next(iter(latest))]
