"""Putting several moments to the guard on one `Watch`.

What a model's reply tells: its cost, its reasoning, the calls that are about to run, and the end of a run.
"""

from collections.abc import Sequence
from typing import NamedTuple

from driftctl.guard.context import Watch
from driftctl.guard.dispatch import guard
from driftctl.guard.on_turn import HANDLERS
from driftctl.model.agent_events import ALLOW, Action, Agent, Event, Moment, Verdict
from driftctl.model.calls import Usage
from driftctl.model.findings import Finding
from driftctl.model.llm_messages import Question, Reply, has_unique_id
from driftctl.model.steps import Spend
from driftctl.proxy.worker.call_history import started
from driftctl.storage.location import Location
from driftctl.transcripts.pricing import Prices

_ANALYSIS_TIME = 0.1
"""Seconds, while a reply may be waiting. The rest is done between requests."""


def prepare(watch: Watch, keys: Sequence[str]) -> None:
    watch.secrets = [*watch.secrets, *keys]
    analysis_time = min(watch.settings.limits_analysis_time, _ANALYSIS_TIME)
    watch.settings = watch.settings.with_values({"limits.analysis_time": analysis_time})


def play(watch: Watch, moment: Moment, text: str = "") -> Verdict:
    watch.event = watch.event._replace(moment=moment, text=text, calls=())
    return HANDLERS[moment](watch)


class Judged(NamedTuple):
    findings: Sequence[Finding]
    stop: str | None = None
    """Why the reply is to be cut off."""


def note_reply(location: Location, question: Question, reply: Reply, keys: Sequence[str]) -> Judged:
    raised: list[Finding] = []

    def handle(watch: Watch) -> Verdict:
        prepare(watch, keys)
        if reply.usage:
            _charge(watch, reply.usage, is_aside=question.is_aside)
        if not question.is_aside:
            watch.join_session()
            _follow(watch, reply)
        raised.extend(watch.raised)
        return ALLOW

    # An agent cannot be sent back through a proxy, and `was_sent_back` keeps the gate from trying.
    guard(location, Event(Moment.STOP, question.agent, was_sent_back=True, streams_reasoning=True), handle)
    return Judged(raised)


def note_thinking(location: Location, agent: Agent, text: str, keys: Sequence[str]) -> Judged:
    """Of a block of reasoning that is still streaming."""
    raised: list[Finding] = []

    def handle(watch: Watch) -> Verdict:
        prepare(watch, keys)
        verdict = play(watch, Moment.REASONING, text)
        raised.extend(watch.raised)
        return verdict

    verdict = guard(location, Event(Moment.REASONING, agent, is_partial=True), handle)
    return Judged(raised, verdict.reason if verdict and verdict.action is Action.STOP else None)


def _charge(watch: Watch, usage: Usage, *, is_aside: bool) -> None:
    """Each reply passes the proxy once, so none need be remembered by its id."""
    journal = watch.journal
    prices = Prices(watch.settings.prices_models, journal.replies.price_cards())
    spend = Spend(prices.of(usage), usage.tokens)
    with journal.db.transaction():
        journal.add_spend(watch.agent.task, watch.now, spend)
        if not is_aside:
            journal.runs.add_tokens(watch.agent, usage.tokens)
        if prices.learnt:
            journal.replies.set_price_cards(prices.cards)


def _follow(watch: Watch, reply: Reply) -> None:
    runs = watch.journal.runs
    for text in reply.reasoning:
        play(watch, Moment.REASONING, text)
    with watch.journal.db.transaction():  # So that what they write is the agent's, whoever takes the next snapshot.
        for call in filter(has_unique_id, reply.calls):
            if not runs.mark(watch.agent.task, call.id):
                runs.set_mark(watch.agent, started(call, watch.files.step, watch.now))
    if reply.is_final:
        play(watch, Moment.SUBAGENT_STOP if watch.agent.subagent else Moment.STOP, reply.text)
