"""The worker's first thread. It reads requests and replies, never waits for the store, and queues what must."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from driftctl.model.llm_messages import LlmRequest, Reply, has_unique_id
from driftctl.proxy import ipc
from driftctl.proxy.ipc import Answered, Asked, Cleared, Piece, PreApproved, Recorded, Replying
from driftctl.proxy.worker.call_history import may_be_looping, may_lead_to_loop
from driftctl.proxy.worker.decompress import Decoder
from driftctl.proxy.worker.jobs import Exchange, WorkerJobs, briefed, remember
from driftctl.proxy.worker.on_request import RequestOptions
from driftctl.storage import error_log, guard_state
from driftctl.system.errors import DriftError
from driftctl.text.json_fields import Record, parse_json, record, string
from driftctl.text.redaction import MASK
from driftctl.transcripts.llm_api.protocols import ApiProtocol
from driftctl.transcripts.llm_api.requests import abridge_history, conversation_id, parse_request
from driftctl.transcripts.llm_api.responses import ReplyReader

Job = Callable[[], None]
_MOST_WAITING = 32 << 20
"""Bytes of requests that wait for the store. Past this, one is passed over: the next has its calls too."""
_BEHIND = "The store could not keep up with the proxy, which skipped a snapshot."
_THINKING_STEP = 200
"""Characters by which reasoning must grow before it is judged again."""


@dataclass
class _Progress:
    exchange: Exchange
    model: str
    conversation: str | None
    """If the service keeps the history: the conversation's id, or nothing where the reply's will do."""
    is_continued: bool
    """The request held only the end of its history."""
    reply: tuple[Decoder, ReplyReader] | None = None
    judged_length: int = 0


class ExchangeParser:
    """`queue` takes a job for the store's thread, or says that too many are waiting."""

    def __init__(self, setup: ipc.Setup, send: Callable[[ipc.Report], None], queue: Callable[[Job], bool]) -> None:
        self._location, settings, self._wants_brief = setup
        self._limit = settings.limits_proxy_request
        self._send = send
        self._queue = queue
        self._recording = WorkerJobs(setup, send)
        self._open: dict[int, _Progress] = {}
        self._keys: dict[str, None] = {}
        self._kept: dict[str, LlmRequest] = {}
        """Of histories that the service keeps: the run, and the calls that it awaits."""
        self._backlog: dict[int, int] = {}

    def take(self, order: ipc.Order) -> None:
        try:
            if isinstance(order, Asked):
                self._read_request(order)
            elif progress := self._open.get(order.number):
                self._read_reply(progress, order)
        except Exception as error:
            self._open.pop(order.number, None)
            self._pass_over(order.number)
            # Any other error may quote the body.
            unread = DriftError(f"The proxy forwarded a body unread: {type(error).__name__}.")
            error_log.log_error(self._location.root, error if isinstance(error, DriftError | ImportError) else unread)

    def _pass_over(self, number: int, fault: str | None = None) -> None:
        self._send(Cleared(number))
        self._send(Recorded(number, fault))

    def _read_request(self, asked: Asked) -> None:
        for key in asked.keys:
            remember(self._keys, key, None)
        content = Decoder(asked.coding, self._limit).decode(asked.body)
        body, headers = record(parse_json(content)), {name: self._masked(it) for name, it in asked.headers.items()}
        earlier = self._kept.get(string(body.get("previous_response_id")) or conversation_id(body))
        glance = parse_request(asked.protocol, abridge_history(body), headers, earlier)
        if not glance or guard_state.is_paused(self._location):
            self._pass_over(asked.number)
            return
        has_room = sum(self._backlog.copy().values()) < _MOST_WAITING
        powers = self._forward_if_safe(asked, body, glance, can_wait=has_room, is_continued=bool(earlier))
        question = parse_request(asked.protocol, body, headers, earlier) or glance
        exchange = Exchange(asked.number, asked.protocol, question, list(self._keys))
        is_kept = asked.protocol is ApiProtocol.RESPONSES and body.get("store") is not False
        conversation = conversation_id(body) if is_kept else None
        self._open[asked.number] = _Progress(exchange, string(body.get("model")), conversation, bool(earlier))
        self._backlog[asked.number] = len(content)
        job = partial(self._record, exchange, question, powers, body if powers.can_refuse else {})
        if not has_room or not self._queue(job):
            del self._backlog[asked.number]
            exchange.question = question._replace(is_auxiliary=True)  # Only its cost is counted.
            self._pass_over(asked.number, _BEHIND)
            error_log.log_error(self._location.root, DriftError(_BEHIND))

    def _forward_if_safe(
        self, asked: Asked, body: Record, glance: LlmRequest, *, can_wait: bool, is_continued: bool
    ) -> RequestOptions:
        brief = self._recording.known_brief(glance)
        lacks_brief = self._wants_brief and not glance.is_auxiliary and brief is None
        may_be_held = asked.is_watched and (is_continued or may_be_looping(glance))
        is_in_doubt = lacks_brief or may_be_held or self._recording.may_be_over(glance)
        if not (waits := is_in_doubt and can_wait and asked.is_awaited and not asked.is_hurried):
            self._send(Cleared(asked.number, briefed(asked.protocol, body, brief)))
        return RequestOptions(can_refuse=waits, can_ask=asked.is_watched, wants_brief=lacks_brief)

    def _record(self, exchange: Exchange, question: LlmRequest, powers: RequestOptions, body: Record) -> None:
        del self._backlog[exchange.number]
        self._recording.record_request(exchange, question, powers, body)

    def _masked(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return text

    def _read_reply(self, progress: _Progress, order: Answered | Replying | Piece) -> None:
        exchange = progress.exchange
        if isinstance(order, Answered):
            self._queue(partial(self._recording.record_answer, exchange, order.goes_on))
            return
        if isinstance(order, Replying):
            progress.reply = (
                Decoder(order.coding, self._limit),
                ReplyReader(exchange.protocol, is_stream=order.is_stream),
            )
            return
        if order.is_last:
            del self._open[order.number]
        if not progress.reply:
            return
        decoder, reader = progress.reply
        reader.feed(decoder.decode(order.content))
        if order.is_last:
            self._end(progress, reader.finish())
        elif not exchange.is_being_judged:
            text = reader.thinking
            if text and abs(len(text) - progress.judged_length) > _THINKING_STEP:
                exchange.is_being_judged, progress.judged_length = True, len(text)
                self._queue(partial(self._recording.record_thinking, exchange, text))

    def _end(self, progress: _Progress, reply: Reply) -> None:
        exchange, question = progress.exchange, progress.exchange.question
        exchange.question = question._replace(calls=(), reasoning=())  # The job may wait, and needs no history.
        if progress.conversation is not None and (name := progress.conversation or reply.id):
            remember(self._kept, name, exchange.question._replace(calls=reply.calls))
        self._recording.deduct(question.agent, reply)
        if not progress.is_continued and self._is_harmless(question, reply):
            self._send(PreApproved(exchange.number, reply.calls[-1].id.encode()))
        if reply.usage and not reply.usage.model:
            reply = reply._replace(usage=reply.usage._replace(model=progress.model))
        self._queue(partial(self._recording.record_reply, exchange, reply))

    def _is_harmless(self, question: LlmRequest, reply: Reply) -> bool:
        if question.is_auxiliary or not reply.calls or not has_unique_id(reply.calls[-1]):
            return False
        ahead = question._replace(is_new_prompt=False, latest_count=len(reply.calls))
        return not self._recording.may_be_over(ahead) and not may_lead_to_loop(question, reply.calls)
