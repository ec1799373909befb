"""Reading an agent's token usage, messages and reasoning from the new part of its transcript."""

from collections import Counter
from collections.abc import Sequence

from driftctl.guard.context import EventContext
from driftctl.model.agent_events import Agent, EventType
from driftctl.model.calls import Message, RuleHit
from driftctl.model.prompts import EvidenceSource, Spend
from driftctl.toolcalls.evidence import EvidenceText
from driftctl.transcripts.entries import max_usage
from driftctl.transcripts.pricing import Prices
from driftctl.transcripts.tail import TranscriptUpdate, follow


def collect(context: EventContext, step: int | None = None) -> list[RuleHit]:
    """Charge new usage to `step`, or let it accrue if there is none. Return the hits on new reasoning."""
    journal, (client, task, *_) = context.journal, context.agent
    replies = context.usage_journal.replies
    cursor = replies.cursor(client, task)
    update = follow(client, context.event.transcript, cursor, context.settings.limits_transcript_line)
    prices = Prices(context.settings.prices_models, journal.replies.price_cards())
    for usage in update.usage:
        prices.cost(usage)  # The first price of a model is slow to find, and other hooks would wait for the journal.
    hits: list[RuleHit] = []
    with context.usage_journal.db.transaction(), journal.db.transaction():
        if context.event.transcript and replies.cursor(client, task) == cursor:  # Else another hook read it.
            replies.set_cursor(client, task, context.now, update.cursor)
            _charge(context, update, prices)
            hits = _check_reasoning(context, update.messages.get("", ()))
            _save_messages(context, update, is_first_read=not cursor)
            _save_dialogue(context, update)
        if prices.cache_changed:
            journal.replies.set_price_cards(prices.cache)
        for finding in context.raised:
            journal.guard_findings.set_cost(finding, journal.spend.accrued(task).usd)
        if step:
            journal.spend.assign(task, step)
    return hits


def charge_reported(context: EventContext) -> None:
    """Let the usage that the event itself carries accrue."""
    usage, journal, subagent = list(context.event.usage), context.journal, context.agent.subagent
    update = TranscriptUpdate({}, usage, {}, {}, False, {it.id: subagent for it in usage}, [])
    prices = Prices(context.settings.prices_models, journal.replies.price_cards())
    with context.usage_journal.db.transaction(), journal.db.transaction():
        _charge(context, update, prices)
        if prices.cache_changed:
            journal.replies.set_price_cards(prices.cache)


def skip_history(context: EventContext) -> None:
    """Skip the earlier usage of a conversation that is first seen when it is resumed. It paid for other work."""
    replies, (client, task, *_) = context.usage_journal.replies, context.agent
    is_behind = bool(context.event.transcript) and replies.cursor(client, task) is None
    while is_behind:
        cursor = replies.cursor(client, task)
        update = follow(client, context.event.transcript, cursor, context.settings.limits_transcript_line)
        with context.usage_journal.db.transaction():
            replies.set_cursor(client, task, context.now, update.cursor)
            for usage in update.usage:
                replies.put(client, context.now, max_usage(usage, replies.recorded_usage(client, usage.id) or usage))
        is_behind = update.is_behind


def _charge(context: EventContext, update: TranscriptUpdate, prices: Prices) -> None:
    """Charge only the increase of each reply, because a reply is reported again as it grows and in forks."""
    journal, (client, task, *_) = context.journal, context.agent
    tokens: Counter[str] = Counter()
    unpriced: Counter[str | None] = Counter()
    costs = []
    for report in update.usage:
        known = context.usage_journal.replies.recorded_usage(client, report.id)
        if (usage := max_usage(report, known or report)) != known:
            context.usage_journal.replies.put(client, context.now, usage)
            gained = usage.tokens - (known.tokens if known else 0)
            tokens[update.subagent_by_reply.get(usage.id, "")] += gained
            if (usd := prices.cost(usage)) is not None:
                costs.append(usd - ((known and prices.cost(known)) or 0.0))
            else:
                unpriced[prices.unpriced_name(usage)] += gained
    if costs:
        journal.spend.add(task, context.now, Spend(sum(costs), tokens.total() - unpriced.total()))
    for model, count in (+unpriced).items():
        journal.spend.add(task, context.now, Spend(None, count), model=model)
    for subagent, count in tokens.items():
        # Such a client's hooks do not give the name that its transcript has for a subagent.
        own = context.agent.subagent if subagent and context.event.hides_subagents else subagent
        if own or not subagent:
            journal.runs.add_tokens(Agent(client, task, own), count)


def _save_messages(context: EventContext, update: TranscriptUpdate, *, is_first_read: bool) -> None:
    """Save the agent's messages to be checked at the stop event, which carries the last message itself."""
    last = context.event.text if context.event.type is EventType.STOP else ""
    said = [it for it in update.messages.get("", ()) if not it.is_reasoning and it.text.strip() not in last]
    if not said:
        return
    with context.run(context.agent.parent) as run:
        # If the run began before the agent hooks were installed, the calls that back its messages are missing.
        if is_first_read and len(update.results) > run.admitted_calls:
            return
        with context.rules(run) as rules:
            rules.add_messages([it._replace(text=context.without_secrets(it.text)) for it in said])


def _save_dialogue(context: EventContext, update: TranscriptUpdate) -> None:
    """Save what no hook carries. An interrupted run has no stop event, and some clients send it without a text."""
    for text, is_command in update.instructions:
        context.save_evidence(EvidenceText(EvidenceSource.COMMAND if is_command else EvidenceSource.ANSWER, text))
    said = [it.text for it in update.messages.get("", ()) if not it.is_reasoning]
    if said and not (context.event.type is EventType.STOP and context.event.text.strip()):
        context.save_reply(said[-1])


def _check_reasoning(context: EventContext, messages: Sequence[Message]) -> list[RuleHit]:
    blocks = [it.text for it in messages if it.is_reasoning and not context.event.streams_reasoning]
    if not blocks:
        return []
    with context.run(context.agent.parent) as run, context.rules(run) as rules:
        hits = [hit for text in blocks for hit in rules.on_reasoning(context.redacted(text))]
        context.report(run, hits)
    return [] if context.agent.subagent else hits
