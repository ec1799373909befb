"""The worker's jobs on the store, and the state that they cache so that most requests need not wait for one."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import fail_open, handle
from driftctl.model.agent_events import ALLOW, Action, Agent, Event, EventType
from driftctl.model.llm_messages import PROXY, HoldReason, LlmRequest, Reply
from driftctl.proxy.ipc import BrakeChanged, Cleared, HoldEnded, NewFindings, Recorded, Setup, Stopped, WorkerMessage
from driftctl.proxy.worker.limit_check import RemainingBudget, end_hold, hold_at_limit
from driftctl.proxy.worker.on_request import RequestOptions, handle_request
from driftctl.proxy.worker.on_response import handle_reply
from driftctl.storage import error_log, guard_state
from driftctl.text.json_fields import Record
from driftctl.transcripts.llm_api.protocols import ApiProtocol, with_instructions

K = TypeVar("K")
T = TypeVar("T")
_MAX_CACHED = 256
_ANALYSIS_TIME = 0.1
"""The seconds that a snapshot may spend on findings while a reply is waiting. The rest is done between requests."""


@dataclass
class Exchange:
    number: int
    protocol: ApiProtocol
    request: LlmRequest
    keys: list[str]
    """The client's API keys, which are redacted."""
    can_ask: bool = False
    is_left_to_hooks: bool = False
    skips_thinking: bool = False
    """Set while a check of its reasoning is queued, and once the reply has been stopped."""


class WorkerJobs:
    """Only the `record_*` methods wait for the store. They run on the worker's store thread."""

    def __init__(self, setup: Setup, send: Callable[[WorkerMessage], None]) -> None:
        self._location, self._settings, _ = setup
        self._send = send
        self._briefs: dict[str, tuple[str, float]] = {}
        """Each task's brief, with the time of its last request."""
        self._budgets: dict[Agent, RemainingBudget | None] = {}
        self._stopped: set[Agent] = set()
        self._is_limited = bool(self._settings.guard_budget)

    def known_brief(self, request: LlmRequest) -> str | None:
        text, asked_at = self._briefs.get(request.agent.task, ("", 0))
        if request.is_auxiliary or time.time() - asked_at >= self._settings.session_gap:
            return None
        self._briefs[request.agent.task] = text, time.time()
        return text

    def may_exceed_limit(self, request: LlmRequest) -> bool:
        if request.agent in self._stopped:
            return True
        if not self._is_limited or request.is_auxiliary:
            return False
        budget = self._budgets.get(request.agent)
        return budget.needs_check(request) if budget else request.agent not in self._budgets

    def deduct(self, agent: Agent, reply: Reply) -> None:
        if budget := self._budgets.get(agent):
            self._budgets[agent] = budget.after(reply)

    def record_request(self, exchange: Exchange, request: LlmRequest, options: RequestOptions, body: Record) -> None:
        """Record a request. If it can still be refused, the proxy is waiting for the `Cleared` message."""
        location, event = self._location, Event(EventType.AFTER_CALLS, request.agent)
        if result := self._run(exchange, event, lambda context: handle_request(context, request, options)):
            exchange.is_left_to_hooks = result.is_left_to_hooks
            if result.brief:
                put_bounded(self._briefs, request.agent.task, (result.brief, time.time()))
            if not result.is_left_to_hooks:
                (self._stopped.add if result.is_stopped else self._stopped.discard)(request.agent)
                self._cache_budget(request.agent, result.budget)
            self._send(NewFindings(result.findings))
        if options.can_refuse:
            rewritten = with_brief(exchange.protocol, body, self.known_brief(request))
            checks_reply = bool(result and result.budget and result.budget.checks_replies and not request.is_auxiliary)
            self._send(Cleared(exchange.number, rewritten, result and result.hold, checks_reply))
        logged = [] if result or guard_state.is_paused(location) else error_log.errors_since(location.root, 0)
        self._send(Recorded(exchange.number, logged[-1].message if logged else None))

    def record_answer(self, ended: HoldEnded) -> None:
        event = Event(EventType.BEFORE_CALL, Agent(PROXY, ended.reason.task))
        fail_open(self._location, event, lambda it: end_hold(it, ended.reason, ended.call_id, ended.outcome))

    def record_thinking(self, exchange: Exchange, text: str) -> None:
        """Check reasoning that is still streaming, and tell the proxy if the reply must be cut off."""
        if exchange.is_left_to_hooks or exchange.request.is_auxiliary:
            return
        event = Event(EventType.REASONING, exchange.request.agent, text=text, is_partial=True)
        verdict, findings = self._run(exchange, event, lambda it: (handle(it, event), it.raised)) or (ALLOW, ())
        if findings:
            self._send(NewFindings(findings))
        if is_stopped := verdict.action is Action.STOP and bool(verdict.reason):
            self._send(Stopped(exchange.number, verdict.reason))
        exchange.skips_thinking = is_stopped

    def record_reply(self, exchange: Exchange, reply: Reply) -> None:
        if not exchange.is_left_to_hooks:
            work = partial(handle_reply, request=exchange.request, reply=reply)
            self._send(NewFindings(self._run(exchange, Event(EventType.STOP, exchange.request.agent), work) or ()))

    def record_limit(self, exchange: Exchange, reply: Reply) -> None:
        """Judge the calls of a reply that the proxy has kept back."""

        def judge(context: EventContext) -> HoldReason | None:
            context.join_session()
            hold = hold_at_limit(context, can_ask=exchange.can_ask, coming=len(reply.calls))
            self._send(NewFindings(context.raised))
            return hold

        hold = self._run(exchange, Event(EventType.BEFORE_CALL, exchange.request.agent), judge) if reply.calls else None
        self._send(Cleared(exchange.number, hold_reason=hold))

    def _run(self, exchange: Exchange, event: Event, work: Callable[[EventContext], T]) -> T | None:
        return fail_open(self._location, event, work, exchange.keys, _ANALYSIS_TIME)

    def _cache_budget(self, agent: Agent, budget: RemainingBudget | None) -> None:
        put_bounded(self._budgets, agent, budget)
        if bool(budget or self._stopped) != self._is_limited:
            self._is_limited = not self._is_limited
            self._send(BrakeChanged(self._is_limited))


def with_brief(protocol: ApiProtocol, body: Record, brief: str | None) -> bytes | None:
    if not brief:
        return None
    text = json.dumps(with_instructions(protocol, body, brief), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")  # Half of a surrogate pair goes back to being an escape.


def put_bounded(latest: dict[K, T], key: K, value: T) -> None:
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > _MAX_CACHED:
        del latest[next(iter(latest))]
