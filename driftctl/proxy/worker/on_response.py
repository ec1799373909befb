"""Turning a model's reply into events: its cost, its reasoning, its calls, and the end of a run."""

from collections.abc import Sequence

from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import fail_open, handle
from driftctl.model.agent_events import Action, Agent, Event, EventType
from driftctl.model.calls import Usage
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import LlmRequest, Reply, has_unique_id
from driftctl.model.prompts import Spend
from driftctl.proxy.worker.call_history import started
from driftctl.storage.location import Location
from driftctl.transcripts.pricing import Prices

ANALYSIS_TIME = 0.1
"""The seconds that a snapshot may spend on findings while a reply is waiting. The rest is done between requests."""


def record_reply(location: Location, request: LlmRequest, reply: Reply, keys: Sequence[str]) -> Sequence[Finding]:
    def record(context: EventContext) -> Sequence[Finding]:
        if reply.usage:
            _charge(context, reply.usage, is_auxiliary=request.is_auxiliary)
        if not request.is_auxiliary:
            context.join_session()
            _send_events(context, reply)
        return context.raised

    return fail_open(location, Event(EventType.STOP, request.agent), record, keys, ANALYSIS_TIME) or ()


def check_reasoning(
    location: Location, agent: Agent, text: str, keys: Sequence[str]
) -> tuple[Sequence[Finding], str | None]:
    """Check reasoning that is still streaming. Return the findings, and the reason to cut the reply off, if any."""
    event = Event(EventType.REASONING, agent, text=text, is_partial=True)

    def check(context: EventContext) -> tuple[Sequence[Finding], str | None]:
        verdict = handle(context, event)
        return context.raised, verdict.reason if verdict.action is Action.STOP else None

    return fail_open(location, event, check, keys, ANALYSIS_TIME) or ((), None)


def _charge(context: EventContext, usage: Usage, *, is_auxiliary: bool) -> None:
    """Charge a reply's cost. Each reply passes the proxy once, so its id need not be stored."""
    journal = context.journal
    prices = Prices(context.settings.prices_models, journal.replies.price_cards())
    spend = Spend(prices.cost(usage), usage.tokens)
    with journal.db.transaction():
        journal.add_spend(context.agent.task, context.now, spend)
        if not is_auxiliary:
            journal.runs.add_tokens(context.agent, usage.tokens)
        if prices.cache_changed:
            journal.replies.set_price_cards(prices.cache)


def _send_events(context: EventContext, reply: Reply) -> None:
    runs = context.journal.runs
    for text in reply.reasoning:
        handle(context, Event(EventType.REASONING, context.agent, text=text))
    with context.journal.db.transaction():  # Their writes are the agent's, whoever takes the next snapshot.
        for call in filter(has_unique_id, reply.calls):
            if not runs.pending_call(context.agent.task, call.id):
                runs.save_pending_call(context.agent, started(call, context.files.step, context.now))
    if reply.is_final:
        event_type = EventType.SUBAGENT_STOP if context.agent.subagent else EventType.STOP
        handle(context, Event(event_type, context.agent, text=reply.text, can_send_back=False))
