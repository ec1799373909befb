"""Putting several moments to the guard on one `EventContext`.

What a model's reply tells: its cost, its reasoning, the calls that are about to run, and the end of a run.
"""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import guard
from driftctl.guard.on_turn import HANDLERS
from driftctl.model.agent_events import ALLOW, Action, Agent, Event, EventType, Verdict
from driftctl.model.calls import Usage
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import LlmRequest, Reply, has_unique_id
from driftctl.model.steps import Spend
from driftctl.proxy.worker.call_history import started
from driftctl.storage.location import Location
from driftctl.transcripts.pricing import Prices

_ANALYSIS_TIME = 0.1
"""Seconds, while a reply may be waiting. The rest is done between requests."""


def prepare(context: EventContext, keys: Sequence[str]) -> None:
    context.secrets = [*context.secrets, *keys]
    analysis_time = min(context.settings.limits_analysis_time, _ANALYSIS_TIME)
    context.settings = context.settings.with_values({"limits.analysis_time": analysis_time})


def dispatch(context: EventContext, moment: EventType, text: str = "") -> Verdict:
    context.event = context.event._replace(type=moment, text=text, calls=())
    return HANDLERS[moment](context)


class Judged(NamedTuple):
    findings: Sequence[Finding]
    stop: str | None = None
    """Why the reply is to be cut off."""


def note_reply(location: Location, question: LlmRequest, reply: Reply, keys: Sequence[str]) -> Judged:
    raised: list[Finding] = []

    def handle(context: EventContext) -> Verdict:
        prepare(context, keys)
        if reply.usage:
            _charge(context, reply.usage, is_aside=question.is_auxiliary)
        if not question.is_auxiliary:
            context.join_session()
            _follow(context, reply)
        raised.extend(context.raised)
        return ALLOW

    # An agent cannot be sent back through a proxy, and `was_sent_back` keeps the gate from trying.
    guard(location, Event(EventType.STOP, question.agent, was_sent_back=True, streams_reasoning=True), handle)
    return Judged(raised)


def note_thinking(location: Location, agent: Agent, text: str, keys: Sequence[str]) -> Judged:
    """Of a block of reasoning that is still streaming."""
    raised: list[Finding] = []

    def handle(context: EventContext) -> Verdict:
        prepare(context, keys)
        verdict = dispatch(context, EventType.REASONING, text)
        raised.extend(context.raised)
        return verdict

    verdict = guard(location, Event(EventType.REASONING, agent, is_partial=True), handle)
    return Judged(raised, verdict.reason if verdict and verdict.action is Action.STOP else None)


def _charge(context: EventContext, usage: Usage, *, is_aside: bool) -> None:
    """Each reply passes the proxy once, so none need be remembered by its id."""
    journal = context.journal
    prices = Prices(context.settings.prices_models, journal.replies.price_cards())
    spend = Spend(prices.cost(usage), usage.tokens)
    with journal.db.transaction():
        journal.add_spend(context.agent.task, context.now, spend)
        if not is_aside:
            journal.runs.add_tokens(context.agent, usage.tokens)
        if prices.cache_changed:
            journal.replies.set_price_cards(prices.cache)


def _follow(context: EventContext, reply: Reply) -> None:
    runs = context.journal.runs
    for text in reply.reasoning:
        dispatch(context, EventType.REASONING, text)
    with context.journal.db.transaction():  # So that what they write is the agent's, whoever takes the next snapshot.
        for call in filter(has_unique_id, reply.calls):
            if not runs.mark(context.agent.task, call.id):
                runs.set_mark(context.agent, started(call, context.files.step, context.now))
    if reply.is_final:
        dispatch(context, EventType.SUBAGENT_STOP if context.agent.subagent else EventType.STOP, reply.text)
