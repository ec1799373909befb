"""Turning a model's reply into events: its cost, its reasoning, its calls, and the end of a run."""

from collections.abc import Sequence

from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import handle
from driftctl.model.agent_events import Event, EventType
from driftctl.model.calls import Message, Usage
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import LlmRequest, Reply, has_unique_id
from driftctl.model.prompts import Spend
from driftctl.proxy.worker.call_history import started_call
from driftctl.transcripts.pricing import Prices


def handle_reply(context: EventContext, request: LlmRequest, reply: Reply) -> Sequence[Finding]:
    if reply.usage:
        _charge(context, reply.usage, is_auxiliary=request.is_auxiliary)
    if not request.is_auxiliary:
        context.join_session()
        _send_events(context, reply)
    return context.raised


def _charge(context: EventContext, usage: Usage, *, is_auxiliary: bool) -> None:
    """Charge a reply's cost. Each reply passes the proxy once, so its id need not be stored."""
    journal = context.journal
    prices = Prices(context.settings.prices_models, journal.replies.price_cards())
    spend = Spend(prices.cost(usage), usage.tokens)
    with journal.db.transaction():
        journal.spend.add(context.agent.task, context.now, spend, model=prices.unpriced_name(usage))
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
                runs.save_pending_call(context.agent, started_call(call, context.files.step, context.now))
    if not reply.is_final and not context.agent.subagent:
        with context.run() as run, context.rules(run) as rules:
            rules.timed.wait_from(context.now)
            rules.add_messages([Message(context.without_secrets(reply.text), time=context.now)] * bool(reply.text))
    if reply.is_final:
        event_type = EventType.SUBAGENT_STOP if context.agent.subagent else EventType.STOP
        handle(context, Event(event_type, context.agent, text=reply.text, can_send_back=False))
