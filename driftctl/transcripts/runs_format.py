"""Parses the runs format, which has one run per record. Only `calls[].tool` is required."""

from driftctl.model.calls import Message, Run, ToolUse
from driftctl.text.json_fields import Record, flag, integer, records, result_text, string
from driftctl.transcripts.entries import as_messages


def recognizes(line: Record) -> bool:
    calls = line.get("calls")
    return calls == [] or any("tool" in call for call in records(calls))


def parse_run(line: Record, fallback_name: str) -> Run:
    events: list[ToolUse | Message] = []
    for call in records(line.get("calls")):
        if tool := string(call.get("tool")):
            events += as_messages(string(call.get("text")))
            events.append(
                ToolUse(
                    tool,
                    call.get("input"),
                    result_text(call.get("result")),
                    failed=_has_failed(call.get("error")),
                    result_digest=string(call.get("result_sha1")) or None,
                    tokens=_tokens(call),
                )
            )
    events += as_messages(string(line.get("final")))
    call_tokens = [event.tokens for event in events if isinstance(event, ToolUse) and event.tokens is not None]
    return Run(
        _label(line.get("run")) or fallback_name,
        events,
        request=string(line.get("request")) or None,
        task=_label(line.get("task")) or None,
        success=flag(line.get("success")),
        tokens=sum(call_tokens) if call_tokens else _tokens(line),
    )


def _has_failed(error: object) -> bool | None:
    """The `error` field is either a flag or the error's message."""
    return True if flag(error) is None and error else flag(error)


def _label(value: object) -> str:
    return str(value) if isinstance(value, int | float) else string(value)


def _tokens(data: Record) -> int | None:
    tokens = integer(data.get("tokens"))
    return tokens if tokens is None or tokens >= 0 else None
