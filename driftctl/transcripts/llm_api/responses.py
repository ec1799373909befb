"""Parses a model's reply in any of the three APIs, as its body arrives."""

import codecs
import re
from collections import defaultdict

from driftctl.model.calls import Message, ToolUse
from driftctl.model.llm_messages import Reply
from driftctl.text.json_fields import Record, count, parse_json, record, records, string
from driftctl.transcripts.entries import ToolCall, ToolResult
from driftctl.transcripts.llm_api.protocols import ApiProtocol
from driftctl.transcripts.llm_api.requests import parse_message
from driftctl.transcripts.llm_api.usage import reply_usage

_FINAL_STOP_REASONS = ("end_turn", "stop_sequence", "refusal", "stop", "completed")
_DELTA_FIELDS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
_MESSAGE = -1
"""The index for fields of the message itself, rather than of one of its parts."""


class ReplyReader:
    """Combines streamed events into messages like those in a request's history, so that one parser reads both."""

    def __init__(self, protocol: ApiProtocol, *, is_stream: bool) -> None:
        self._protocol = protocol
        self._is_stream = is_stream
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._buffer: list[str] = []
        self._data_lines: list[str] = []
        self._id = self._stop_reason = ""
        self._usage_reports: list[Record] = []
        self._parts: dict[int, Record] = {}
        """Content blocks, output items or calls, by index."""
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._thinking: list[str] = []

    def feed(self, content: bytes) -> None:
        text = self._decoder.decode(content)
        self._buffer.append(text)
        if self._is_stream and ("\n" in text or "\r" in text):
            # A carriage return at the very end may be the first half of a CRLF.
            *lines, rest = re.split(r"\r\n|\n|\r(?!\Z)", "".join(self._buffer))
            self._buffer = [rest]
            for line in lines:
                self._read_line(line)

    @property
    def thinking(self) -> str:
        """The block of reasoning that is streaming now."""
        return string("".join(self._thinking))

    def finish(self) -> Reply:
        """Return the reply or, if it was cut short, the part that arrived."""
        if self._is_stream:
            self.feed(b"\n\n")
        else:
            self._read_body(record(parse_json("".join(self._buffer))))
        entries = [entry for it in self._messages() for entry in parse_message(self._protocol, it)]
        run_by_server = {it.id for it in entries if isinstance(it, ToolResult)}
        calls = [it for it in entries if isinstance(it, ToolCall) and it.id not in run_by_server]
        messages = [it for it in entries if isinstance(it, Message)]
        return Reply(
            self._id,
            reply_usage(self._usage_reports),
            "\n".join(it.text for it in messages if not it.is_reasoning),
            [it.text for it in messages if it.is_reasoning],
            [ToolUse(it.tool, it.input, id=it.id) for it in calls],
            is_final=self._stop_reason in _FINAL_STOP_REASONS and not calls,
        )

    def _read_line(self, line: str) -> None:
        if line.startswith("data:"):
            self._data_lines.append(line[5:])
        elif not line and self._data_lines:
            event, self._data_lines = record(parse_json("\n".join(self._data_lines))), []
            self._read_id_and_usage(record(event.get("response") or event.get("message")) or event)
            if self._protocol is ApiProtocol.MESSAGES:
                self._read_messages_event(event)
            elif self._protocol is ApiProtocol.CHAT:
                self._read_chat(event, "delta")
            else:
                self._read_responses_event(event)

    def _read_body(self, body: Record) -> None:
        self._read_id_and_usage(body)
        self._stop_reason = string(body.get("stop_reason") or body.get("status"))
        if self._protocol is ApiProtocol.CHAT:
            self._read_chat(body, "message")
        else:
            self._parts = dict(enumerate(records(body.get("content") or body.get("output"))))

    def _read_id_and_usage(self, reply: Record) -> None:
        self._id = self._id or string(reply.get("id"))
        if reply.get("usage"):  # Some servers repeat it in every event. Keep the first too: it may have more fields.
            self._usage_reports[1:] = [{key: reply.get(key) for key in ("id", "model", "service_tier", "usage")}]

    def _read_messages_event(self, event: Record) -> None:
        index, delta = count(event.get("index")), record(event.get("delta"))
        self._stop_reason = string(delta.get("stop_reason")) or self._stop_reason
        if event.get("type") == "content_block_start":
            self._parts[index], self._thinking = record(event.get("content_block")), []
        elif field := _DELTA_FIELDS.get(string(delta.get("type"))):
            self._add_piece(index, field, delta.get(field), is_thinking=field == "thinking")

    def _read_chat(self, event: Record, key: str) -> None:
        choice = next((it for it in records(event.get("choices")) if not it.get("index")), {})
        delta = record(choice.get(key))
        self._stop_reason = string(choice.get("finish_reason")) or self._stop_reason
        reasoning = delta.get("reasoning_content") or delta.get("reasoning")
        self._add_piece(_MESSAGE, "reasoning", reasoning, is_thinking=True)
        self._add_piece(_MESSAGE, "content", delta.get("content"))
        for n, call in enumerate(records(delta.get("tool_calls")) or [{"function": delta.get("function_call")}]):
            if function := record(call.get("function") or call.get("custom")):
                index = count(call.get("index", n))
                self._parts.setdefault(index, {"id": call.get("id"), "name": function.get("name")})
                self._add_piece(index, "arguments", function.get("arguments") or function.get("input"))

    def _read_responses_event(self, event: Record) -> None:
        kind, response = string(event.get("type")), record(event.get("response"))
        if kind == "response.output_item.done":
            self._parts[len(self._parts)], self._thinking = record(event.get("item")), []
        elif kind.startswith("response.reasoning") and kind.endswith(".delta"):
            self._add_piece(_MESSAGE, "", event.get("delta"), is_thinking=True)
        elif kind == "response.completed":
            self._parts = self._parts or dict(enumerate(records(response.get("output"))))
            self._stop_reason = "completed"

    def _add_piece(self, index: int, field: str, piece: object, *, is_thinking: bool = False) -> None:
        if piece and isinstance(piece, str):
            self._pieces[index, field].append(piece)
            if is_thinking:
                self._thinking.append(piece)

    def _messages(self) -> list[Record]:
        if self._protocol is ApiProtocol.RESPONSES:
            return list(self._parts.values())
        parts: dict[int, Record] = {_MESSAGE: {}, **self._parts}
        for (index, field), pieces in self._pieces.items():
            part = parts.setdefault(index, {})
            part[field] = string(part.get(field)) + "".join(pieces)
        fields = parts.pop(_MESSAGE)
        if self._protocol is ApiProtocol.CHAT:
            calls = [{"id": it.get("id"), "function": it} for it in parts.values()]
            return [{"role": "assistant", "tool_calls": calls, **fields}]
        blocks = [
            it | {"input": parse_json(it["partial_json"])} if "partial_json" in it else it for it in parts.values()
        ]
        return [{"role": "assistant", "content": blocks}]
