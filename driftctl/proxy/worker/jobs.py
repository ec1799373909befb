"""The worker's jobs on the store, and what they leave in memory so that most requests need not wait for one."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from driftctl.model.agent_events import Agent
from driftctl.model.llm_messages import LlmRequest, Reply
from driftctl.proxy.ipc import Cleared, Found, Limited, Recorded, Report, Setup, Stopped
from driftctl.proxy.worker.limit_check import RemainingBudget, note_answer
from driftctl.proxy.worker.on_request import RequestOptions, handle_request
from driftctl.proxy.worker.on_response import note_reply, note_thinking
from driftctl.storage import error_log, guard_state
from driftctl.text.json_fields import Record
from driftctl.transcripts.llm_api.protocols import ApiProtocol, with_instructions

K = TypeVar("K")
T = TypeVar("T")
_REMEMBERED = 256


@dataclass
class Exchange:
    number: int
    protocol: ApiProtocol
    question: LlmRequest
    keys: list[str]
    is_left_to_hooks: bool = False
    is_being_judged: bool = False


class WorkerJobs:
    """The methods that begin with `record` may wait for the store, and are for its thread. The others never do."""

    def __init__(self, setup: Setup, send: Callable[[Report], None]) -> None:
        self._location, self._settings, _ = setup
        self._send = send
        self._briefs: dict[str, tuple[str, float]] = {}
        """By task, with the time of its last request."""
        self._rooms: dict[Agent, RemainingBudget | None] = {}
        self._is_limited = bool(self._settings.guard_budget)

    def known_brief(self, question: LlmRequest) -> str | None:
        text, asked_at = self._briefs.get(question.agent.task, ("", 0))
        if question.is_auxiliary or time.time() - asked_at >= self._settings.session_gap:
            return None
        self._briefs[question.agent.task] = text, time.time()
        return text

    def may_be_over(self, question: LlmRequest) -> bool:
        if not self._is_limited or question.is_new_prompt or question.is_auxiliary:
            return False
        return not (room := self._rooms.get(question.agent)) or room.is_passed_by(question)

    def deduct(self, agent: Agent, reply: Reply) -> None:
        if room := self._rooms.get(agent):
            self._rooms[agent] = room.after(reply)

    def record_request(self, exchange: Exchange, question: LlmRequest, powers: RequestOptions, body: Record) -> None:
        """A request that can be refused is still waiting to be cleared."""
        location = self._location
        if heard := handle_request(location, question, exchange.keys, powers):
            exchange.is_left_to_hooks = heard.is_left_to_hooks
            if heard.brief:
                remember(self._briefs, question.agent.task, (heard.brief, time.time()))
            if not heard.is_left_to_hooks:
                self._note_room(question.agent, heard.room)
            self._send(Found(heard.findings))
        if powers.can_refuse:
            rewritten = briefed(exchange.protocol, body, self.known_brief(question))
            self._send(Cleared(exchange.number, rewritten, heard and heard.objection))
        logged = [] if heard or guard_state.is_paused(location) else error_log.errors_since(location.root, 0)
        self._send(Recorded(exchange.number, logged[-1].message if logged else None))

    def record_answer(self, exchange: Exchange, goes_on: bool) -> None:
        note_answer(self._location, exchange.question.agent, goes_on=goes_on)

    def record_thinking(self, exchange: Exchange, text: str) -> None:
        if exchange.is_left_to_hooks or exchange.question.is_auxiliary:
            return
        judged = note_thinking(self._location, exchange.question.agent, text, exchange.keys)
        if judged.findings:
            self._send(Found(judged.findings))
        if judged.stop:
            self._send(Stopped(exchange.number, judged.stop))
        exchange.is_being_judged = bool(judged.stop)

    def record_reply(self, exchange: Exchange, reply: Reply) -> None:
        if not exchange.is_left_to_hooks:
            self._send(Found(note_reply(self._location, exchange.question, reply, exchange.keys).findings))

    def _note_room(self, agent: Agent, room: RemainingBudget | None) -> None:
        remember(self._rooms, agent, room)
        if bool(room) != self._is_limited:
            self._is_limited = bool(room)
            self._send(Limited(self._is_limited))


def briefed(protocol: ApiProtocol, body: Record, brief: str | None) -> bytes | None:
    if not brief:
        return None
    text = json.dumps(with_instructions(protocol, body, brief), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")  # Half of a surrogate pair goes back to being an escape.


def remember(latest: dict[K, T], key: K, value: T) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > _REMEMBERED:
        del latest[next(iter(latest))]
