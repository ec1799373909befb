"""The worker's reader thread. It parses requests and replies, and queues all work that may wait for the store."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from driftctl.model.llm_messages import LlmRequest, Reply, has_unique_id
from driftctl.proxy import ipc
from driftctl.proxy.ipc import Cleared, HoldEnded, PreApproved, Recorded, ReplyChunk, ReplyStarted, RequestReceived
from driftctl.proxy.worker.call_history import may_be_looping, may_lead_to_loop
from driftctl.proxy.worker.decompress import Decoder
from driftctl.proxy.worker.jobs import Exchange, WorkerJobs, put_bounded, with_brief
from driftctl.proxy.worker.on_request import RequestOptions
from driftctl.storage import error_log, guard_state
from driftctl.system.errors import DriftError
from driftctl.text.json_fields import Record, parse_json, record, string
from driftctl.text.redaction import MASK
from driftctl.transcripts.llm_api.protocols import ApiProtocol
from driftctl.transcripts.llm_api.requests import abridge_history, conversation_id, parse_compaction, parse_request
from driftctl.transcripts.llm_api.responses import ReplyReader

Job = Callable[[], None]
_MAX_QUEUED_BYTES = 32 << 20
"""Past this, a request is skipped. Its calls are not lost, because the next request repeats them."""
_BEHIND_MESSAGE = "The store could not keep up with the proxy, which skipped a snapshot."
_THINKING_STEP = 200
"""Characters by which reasoning must grow before it is checked again."""


@dataclass
class _OpenExchange:
    exchange: Exchange
    model: str
    conversation: str | None
    """The conversation's id, or "" to use the reply's. None unless the service stores the history."""
    is_continued: bool
    """The request held only the end of its history."""
    reply: tuple[Decoder, ReplyReader] | None = None
    checked_length: int = 0


class ExchangeParser:
    """`enqueue` passes a job to the thread that uses the store, and returns False if the queue is full."""

    def __init__(
        self, setup: ipc.Setup, send: Callable[[ipc.WorkerMessage], None], enqueue: Callable[[Job], bool]
    ) -> None:
        self._location, settings, self._wants_brief = setup
        self._limit = settings.limits_proxy_request
        self._send = send
        self._enqueue = enqueue
        self._jobs = WorkerJobs(setup, send)
        self._open: dict[int, _OpenExchange] = {}
        self._keys: dict[str, None] = {}
        self._stored_histories: dict[str, LlmRequest] = {}
        """The run and its pending calls, for each history that the service stores."""
        self._backlog: dict[int, int] = {}

    def handle(self, message: ipc.ProxyMessage) -> None:
        try:
            if isinstance(message, RequestReceived):
                self._read_request(message)
            elif isinstance(message, HoldEnded):
                self._enqueue(partial(self._jobs.record_answer, message))
            elif state := self._open.get(message.number):
                self._read_reply(state, message)
        except Exception as error:
            self._open.pop(message.number, None)
            self._skip(message.number)
            # Any other error may quote the body.
            generic = DriftError(f"The proxy did not record a body: {type(error).__name__}.")
            error_log.log_error(self._location.root, error if isinstance(error, DriftError | ImportError) else generic)

    def _skip(self, number: int, error: str | None = None) -> None:
        self._send(Cleared(number))
        self._send(Recorded(number, error))

    def _read_request(self, received: RequestReceived) -> None:
        for key in received.keys:
            put_bounded(self._keys, key, None)
        content = Decoder(received.encoding, self._limit).decode(received.body)
        body = record(parse_json(content))
        headers = {name: self._mask_keys(value) for name, value in received.headers.items()}
        earlier = self._stored_histories.get(string(body.get("previous_response_id")) or conversation_id(body))
        parse = parse_compaction if received.is_compaction else parse_request
        abridged = parse(received.protocol, abridge_history(body), headers, earlier)
        if not abridged or guard_state.is_paused(self._location):
            self._skip(received.number)
            return
        has_room = sum(self._backlog.copy().values()) < _MAX_QUEUED_BYTES
        options = self._forward_if_safe(received, body, abridged, can_wait=has_room, is_continued=bool(earlier))
        request = parse(received.protocol, body, headers, earlier) or abridged
        exchange = Exchange(received.number, received.protocol, request, list(self._keys), received.is_watched)
        is_stored = received.protocol is ApiProtocol.RESPONSES and body.get("store") is not False
        conversation = conversation_id(body) if is_stored else None
        self._open[received.number] = _OpenExchange(exchange, string(body.get("model")), conversation, bool(earlier))
        self._backlog[received.number] = len(content)
        job = partial(self._record, exchange, request, options, body if options.can_refuse else {})
        if not has_room or not self._enqueue(job):
            del self._backlog[received.number]
            exchange.request = request._replace(is_auxiliary=True)  # Only its cost is counted.
            self._skip(received.number, _BEHIND_MESSAGE)
            error_log.log_error(self._location.root, DriftError(_BEHIND_MESSAGE))

    def _forward_if_safe(
        self, received: RequestReceived, body: Record, abridged: LlmRequest, *, can_wait: bool, is_continued: bool
    ) -> RequestOptions:
        brief = self._jobs.known_brief(abridged)
        lacks_brief = self._wants_brief and not abridged.is_auxiliary and brief is None
        may_be_held = received.is_watched and (is_continued or may_be_looping(abridged))
        needs_store = lacks_brief or may_be_held or self._jobs.may_exceed_limit(abridged)
        if not (waits := needs_store and can_wait and received.is_awaited and not received.is_store_behind):
            self._send(Cleared(received.number, with_brief(received.protocol, body, brief)))
        return RequestOptions(can_refuse=waits, can_ask=received.is_watched, wants_brief=lacks_brief)

    def _record(self, exchange: Exchange, request: LlmRequest, options: RequestOptions, body: Record) -> None:
        del self._backlog[exchange.number]
        self._jobs.record_request(exchange, request, options, body)

    def _mask_keys(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return text

    def _read_reply(self, state: _OpenExchange, message: ReplyStarted | ReplyChunk) -> None:
        exchange = state.exchange
        if isinstance(message, ReplyStarted):
            reader = ReplyReader(exchange.protocol, is_stream=message.is_stream)
            state.reply = Decoder(message.encoding, self._limit), reader
            return
        if message.is_last:
            del self._open[message.number]
        if not state.reply:
            return
        decoder, reader = state.reply
        reader.feed(decoder.decode(message.content))
        if message.is_last:
            self._finish_reply(state, reply := reader.finish())
            if message.is_awaited:
                self._enqueue(partial(self._jobs.record_limit, exchange, reply))
        elif not exchange.skips_thinking:
            text = reader.thinking
            if text and abs(len(text) - state.checked_length) > _THINKING_STEP:
                exchange.skips_thinking, state.checked_length = True, len(text)
                self._enqueue(partial(self._jobs.record_thinking, exchange, text))

    def _finish_reply(self, state: _OpenExchange, reply: Reply) -> None:
        exchange, request = state.exchange, state.exchange.request
        exchange.request = request._replace(calls=(), reasoning=())  # The job may wait, and needs no history.
        if state.conversation is not None and (name := state.conversation or reply.id):
            put_bounded(self._stored_histories, name, exchange.request._replace(calls=reply.calls))
        self._jobs.deduct(request.agent, reply)
        if not state.is_continued and self._can_preapprove(request, reply):
            self._send(PreApproved(exchange.number, reply.calls[-1].id.encode()))
        if reply.usage and not reply.usage.model:
            reply = reply._replace(usage=reply.usage._replace(model=state.model))
        self._enqueue(partial(self._jobs.record_reply, exchange, reply))

    def _can_preapprove(self, request: LlmRequest, reply: Reply) -> bool:
        if request.is_auxiliary or not reply.calls or not has_unique_id(reply.calls[-1]):
            return False
        next_request = request._replace(is_new_prompt=False, latest_count=len(reply.calls))
        return not self._jobs.may_exceed_limit(next_request) and not may_lead_to_loop(request, reply.calls)
