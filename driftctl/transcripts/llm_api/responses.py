"""A model's reply in any of the three APIs, put together from its body as that arrives."""

import codecs
import re
from collections import defaultdict

from driftctl.model.calls import Message, ToolUse
from driftctl.model.llm_messages import Reply
from driftctl.text.json_fields import Record, count, parsed, record, records, string
from driftctl.transcripts.entries import Answer, Called
from driftctl.transcripts.llm_api.histories import usage_in
from driftctl.transcripts.llm_api.protocols import Protocol
from driftctl.transcripts.llm_api.requests import entries_of

_ENDINGS = ("end_turn", "stop_sequence", "refusal", "stop", "completed")
_DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


class ReplyReader:
    """Streamed events are folded into the messages that the next request's history will hold."""

    def __init__(self, protocol: Protocol, *, is_stream: bool) -> None:
        self._protocol = protocol
        self._is_stream = is_stream
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._unread: list[str] = []
        self._data: list[str] = []
        self._id = self._ending = ""
        self._counted: list[Record] = []
        self._parts: dict[int, Record] = {}
        """Content blocks, output items or calls, by their place."""
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._thinking: list[str] = []

    def feed(self, content: bytes) -> None:
        text = self._decoder.decode(content)
        self._unread.append(text)
        if self._is_stream and ("\n" in text or "\r" in text):
            # A carriage return at the very end may be the first half of a line's ending.
            *lines, rest = re.split(r"\r\n|\n|\r(?!\Z)", "".join(self._unread))
            self._unread = [rest]
            for line in lines:
                self._read_line(line)

    @property
    def thinking(self) -> str:
        """The block of reasoning that is streaming now."""
        return string("".join(self._thinking))

    def finish(self) -> Reply:
        """Of a reply that was cut short, as much as came."""
        if self._is_stream:
            self.feed(b"\n\n")
        else:
            self._read_whole(record(parsed("".join(self._unread))))
        entries = [entry for it in self._messages() for entry in entries_of(self._protocol, it)]
        done = {it.id for it in entries if isinstance(it, Answer)}
        calls = [ToolUse(it.tool, it.input, id=it.id) for it in entries if isinstance(it, Called) and it.id not in done]
        said = [it for it in entries if isinstance(it, Message)]
        return Reply(
            self._id,
            usage_in(self._counted),
            "\n".join(it.text for it in said if not it.is_reasoning),
            [it.text for it in said if it.is_reasoning],
            calls,
            is_final=self._ending in _ENDINGS and not calls,
        )

    def _read_line(self, line: str) -> None:
        if line.startswith("data:"):
            self._data.append(line[5:])
        elif not line and self._data:
            event, self._data = record(parsed("\n".join(self._data))), []
            self._note(record(event.get("response") or event.get("message")) or event)
            if self._protocol is Protocol.MESSAGES:
                self._read_messages_event(event)
            elif self._protocol is Protocol.CHAT:
                self._read_chat(event, "delta")
            else:
                self._read_responses_event(event)

    def _read_whole(self, body: Record) -> None:
        self._note(body)
        self._ending = string(body.get("stop_reason") or body.get("status"))
        if self._protocol is Protocol.CHAT:
            self._read_chat(body, "message")
        else:
            self._parts = dict(enumerate(records(body.get("content") or body.get("output"))))

    def _note(self, reply: Record) -> None:
        self._id = self._id or string(reply.get("id"))
        if reply.get("usage"):  # Some servers repeat it in every event. The first may have what the last lacks.
            self._counted[1:] = [{key: reply.get(key) for key in ("id", "model", "usage")}]

    def _read_messages_event(self, event: Record) -> None:
        place, delta = count(event.get("index")), record(event.get("delta"))
        self._ending = string(delta.get("stop_reason")) or self._ending
        if event.get("type") == "content_block_start":
            self._parts[place], self._thinking = record(event.get("content_block")), []
        elif field := _DELTAS.get(string(delta.get("type"))):
            self._add(place, field, delta.get(field), is_thinking=field == "thinking")

    def _read_chat(self, event: Record, key: str) -> None:
        choice = next((it for it in records(event.get("choices")) if not it.get("index")), {})
        delta = record(choice.get(key))
        self._ending = string(choice.get("finish_reason")) or self._ending
        self._add(-1, "reasoning", delta.get("reasoning_content") or delta.get("reasoning"), is_thinking=True)
        self._add(-1, "content", delta.get("content"))
        for n, call in enumerate(
            records(delta.get("tool_calls")) or records([{"function": delta.get("function_call")}])
        ):
            if function := record(call.get("function") or call.get("custom")):
                place = count(call.get("index", n))
                self._parts.setdefault(place, {"id": call.get("id"), "name": function.get("name")})
                self._add(place, "arguments", function.get("arguments") or function.get("input"))

    def _read_responses_event(self, event: Record) -> None:
        kind, response = string(event.get("type")), record(event.get("response"))
        if kind == "response.output_item.done":
            self._parts[len(self._parts)], self._thinking = record(event.get("item")), []
        elif kind.startswith("response.reasoning") and kind.endswith(".delta"):
            self._add(-1, "", event.get("delta"), is_thinking=True)
        elif kind == "response.completed":
            self._parts, self._ending = self._parts or dict(enumerate(records(response.get("output")))), "completed"

    def _add(self, place: int, field: str, piece: object, *, is_thinking: bool = False) -> None:
        if piece and isinstance(piece, str):
            self._pieces[place, field].append(piece)
            if is_thinking:
                self._thinking.append(piece)

    def _messages(self) -> list[Record]:
        if self._protocol is Protocol.RESPONSES:
            return list(self._parts.values())
        parts: dict[int, Record] = {-1: {}, **self._parts}
        for (place, field), pieces in self._pieces.items():
            part = parts.setdefault(place, {})
            part[field] = string(part.get(field)) + "".join(pieces)
        own = parts.pop(-1)
        if self._protocol is Protocol.CHAT:
            calls = [{"id": it.get("id"), "function": it} for it in parts.values()]
            return [{"role": "assistant", "tool_calls": calls, **own}]
        blocks = [it | {"input": parsed(it["partial_json"])} if "partial_json" in it else it for it in parts.values()]
        return [{"role": "assistant", "content": blocks}]
