"""What an agent has spent, from the part of its transcript that is new."""

from collections import Counter
from collections.abc import Sequence

from driftctl.guard.context import Watch
from driftctl.guard.rules.message_rules import Dialogue
from driftctl.model.agent_events import Agent, Moment
from driftctl.model.calls import Alarm, Said
from driftctl.model.steps import Spend
from driftctl.transcripts.entries import largest
from driftctl.transcripts.pricing import Prices
from driftctl.transcripts.tail import News, follow


def collect(watch: Watch, step: int | None = None) -> list[Alarm]:
    """Charges it to the step, if one was just made, and else lets it accrue. The alarms are about its reasoning."""
    journal, (client, task, *_) = watch.journal, watch.agent
    cursor = journal.replies.cursor(client, task)
    news = _read(watch)
    prices = Prices(watch.settings.prices_models, journal.replies.price_cards())
    for usage in news.usage:
        prices.of(usage)  # The first price of a model is slow to find, and other hooks would wait for the journal.
    alarms: list[Alarm] = []
    with journal.db.transaction():
        if watch.event.transcript and journal.replies.cursor(client, task) == cursor:  # Else another hook has it.
            journal.replies.set_cursor(client, task, watch.now, news.cursor)
            _charge(watch, news, prices)
            alarms = _judge_reasoning(watch, news.said.get("", ()))
            _note_claims(watch, news, is_first_look=not cursor)
        if prices.learnt:
            journal.replies.set_price_cards(prices.cards)
        for finding in watch.raised:
            journal.guard_findings.set_cost(finding, journal.accrued_spend(task).usd)
        if step:
            journal.settle_spend(task, step)
    return alarms


def pass_over_history(watch: Watch) -> None:
    """A conversation that is first met when it is resumed spent its past on other work."""
    journal, (client, task, *_) = watch.journal, watch.agent
    is_behind = bool(watch.event.transcript) and journal.replies.cursor(client, task) is None
    while is_behind:
        news = _read(watch)
        with journal.db.transaction():
            journal.replies.set_cursor(client, task, watch.now, news.cursor)
            for usage in news.usage:
                journal.replies.put(client, watch.now, largest(usage, journal.replies.known(client, usage.id) or usage))
        is_behind = news.is_behind


def _read(watch: Watch) -> News:
    client, task, *_ = watch.agent
    if not watch.event.transcript:
        return News({}, [], {}, {}, is_behind=False, spenders={})
    cursor = watch.journal.replies.cursor(client, task)
    return follow(client, watch.event.transcript, cursor, watch.settings.limits_transcript_line)


def _charge(watch: Watch, news: News, prices: Prices) -> None:
    """A reply is reported again as it grows, and in forks. Only what it has gained is charged."""
    journal, (client, task, *_) = watch.journal, watch.agent
    tokens: Counter[str] = Counter()
    costs, unpriced = [], 0
    for report in news.usage:
        known = journal.replies.known(client, report.id)
        if (usage := largest(report, known or report)) != known:
            journal.replies.put(client, watch.now, usage)
            gained = usage.tokens - (known.tokens if known else 0)
            tokens[news.spenders.get(usage.id, "")] += gained
            if (usd := prices.of(usage)) is not None:
                costs.append(usd - ((known and prices.of(known)) or 0.0))
            else:
                unpriced += gained
    if costs:
        journal.add_spend(task, watch.now, Spend(sum(costs), tokens.total() - unpriced))
    if unpriced:
        journal.add_spend(task, watch.now, Spend(None, unpriced))
    for subagent, count in tokens.items():
        # Such a client's hooks do not give the name that its transcript has for a subagent.
        own = watch.agent.subagent if subagent and watch.event.hides_subagents else subagent
        if own or not subagent:
            journal.runs.add_tokens(Agent(client, task, own), count)


def _note_claims(watch: Watch, news: News, *, is_first_look: bool) -> None:
    """They are judged at the stop, which brings the run's last message itself."""
    last = watch.event.text if watch.event.moment is Moment.STOP else ""
    texts = [it.text for it in news.said.get("", ()) if not it.is_reasoning and it.text.strip() not in last]
    if not texts:
        return
    with watch.run(watch.agent.parent) as run:
        if is_first_look and len(news.answers) > run.length:  # It began before the hooks did, so its calls are unknown.
            return
        dialogue = Dialogue(watch.settings, run.notes.dialogue)
        dialogue.heard(list(map(watch.without_secrets, texts)))
        run.notes.dialogue = dialogue.to_json()


def _judge_reasoning(watch: Watch, said: Sequence[Said]) -> list[Alarm]:
    blocks = [it.text for it in said if it.is_reasoning and not watch.event.streams_reasoning]
    if not blocks:
        return []
    with watch.run(watch.agent.parent) as run:
        dialogue = Dialogue(watch.settings, run.notes.dialogue)
        alarms = [alarm for text in blocks for alarm in dialogue.thought(watch.redacted(text))]
        run.notes.dialogue = dialogue.to_json()
        watch.report(run, alarms)
    return [] if watch.agent.subagent else alarms
