"""What an agent has spent, from the part of its transcript that is new."""

from collections import Counter
from collections.abc import Sequence

from driftctl.guard.context import EventContext
from driftctl.guard.rules.message_rules import MessageRules
from driftctl.model.agent_events import Agent, EventType
from driftctl.model.calls import Message, RuleHit
from driftctl.model.steps import Spend
from driftctl.transcripts.entries import max_usage
from driftctl.transcripts.pricing import Prices
from driftctl.transcripts.tail import TranscriptUpdate, follow


def collect(context: EventContext, step: int | None = None) -> list[RuleHit]:
    """Charges it to the step, if one was just made, and else lets it accrue. The alarms are about its reasoning."""
    journal, (client, task, *_) = context.journal, context.agent
    cursor = journal.replies.cursor(client, task)
    news = _read(context)
    prices = Prices(context.settings.prices_models, journal.replies.price_cards())
    for usage in news.usage:
        prices.cost(usage)  # The first price of a model is slow to find, and other hooks would wait for the journal.
    alarms: list[RuleHit] = []
    with journal.db.transaction():
        if context.event.transcript and journal.replies.cursor(client, task) == cursor:  # Else another hook has it.
            journal.replies.set_cursor(client, task, context.now, news.cursor)
            _charge(context, news, prices)
            alarms = _judge_reasoning(context, news.messages.get("", ()))
            _note_claims(context, news, is_first_look=not cursor)
        if prices.cache_changed:
            journal.replies.set_price_cards(prices.cache)
        for finding in context.raised:
            journal.guard_findings.set_cost(finding, journal.accrued_spend(task).usd)
        if step:
            journal.settle_spend(task, step)
    return alarms


def pass_over_history(context: EventContext) -> None:
    """A conversation that is first met when it is resumed spent its past on other work."""
    journal, (client, task, *_) = context.journal, context.agent
    is_behind = bool(context.event.transcript) and journal.replies.cursor(client, task) is None
    while is_behind:
        news = _read(context)
        with journal.db.transaction():
            journal.replies.set_cursor(client, task, context.now, news.cursor)
            for usage in news.usage:
                journal.replies.put(
                    client, context.now, max_usage(usage, journal.replies.known(client, usage.id) or usage)
                )
        is_behind = news.is_behind


def _read(context: EventContext) -> TranscriptUpdate:
    client, task, *_ = context.agent
    if not context.event.transcript:
        return TranscriptUpdate({}, [], {}, {}, is_behind=False, subagent_by_reply={})
    cursor = context.journal.replies.cursor(client, task)
    return follow(client, context.event.transcript, cursor, context.settings.limits_transcript_line)


def _charge(context: EventContext, news: TranscriptUpdate, prices: Prices) -> None:
    """A reply is reported again as it grows, and in forks. Only what it has gained is charged."""
    journal, (client, task, *_) = context.journal, context.agent
    tokens: Counter[str] = Counter()
    costs, unpriced = [], 0
    for report in news.usage:
        known = journal.replies.known(client, report.id)
        if (usage := max_usage(report, known or report)) != known:
            journal.replies.put(client, context.now, usage)
            gained = usage.tokens - (known.tokens if known else 0)
            tokens[news.subagent_by_reply.get(usage.id, "")] += gained
            if (usd := prices.cost(usage)) is not None:
                costs.append(usd - ((known and prices.cost(known)) or 0.0))
            else:
                unpriced += gained
    if costs:
        journal.add_spend(task, context.now, Spend(sum(costs), tokens.total() - unpriced))
    if unpriced:
        journal.add_spend(task, context.now, Spend(None, unpriced))
    for subagent, count in tokens.items():
        # Such a client's hooks do not give the name that its transcript has for a subagent.
        own = context.agent.subagent if subagent and context.event.hides_subagents else subagent
        if own or not subagent:
            journal.runs.add_tokens(Agent(client, task, own), count)


def _note_claims(context: EventContext, news: TranscriptUpdate, *, is_first_look: bool) -> None:
    """They are judged at the stop, which brings the run's last message itself."""
    last = context.event.text if context.event.type is EventType.STOP else ""
    texts = [it.text for it in news.messages.get("", ()) if not it.is_reasoning and it.text.strip() not in last]
    if not texts:
        return
    with context.run(context.agent.parent) as run:
        if is_first_look and len(news.results) > run.length:  # It began before the hooks did, so its calls are unknown.
            return
        dialogue = MessageRules(context.settings, run.notes.dialogue)
        dialogue.add_messages(list(map(context.without_secrets, texts)))
        run.notes.dialogue = dialogue.to_json()


def _judge_reasoning(context: EventContext, said: Sequence[Message]) -> list[RuleHit]:
    blocks = [it.text for it in said if it.is_reasoning and not context.event.streams_reasoning]
    if not blocks:
        return []
    with context.run(context.agent.parent) as run:
        dialogue = MessageRules(context.settings, run.notes.dialogue)
        alarms = [alarm for text in blocks for alarm in dialogue.check_reasoning(context.redacted(text))]
        run.notes.dialogue = dialogue.to_json()
        context.report(run, alarms)
    return [] if context.agent.subagent else alarms
