"""The runs format: one run in each record, of which only `calls[].tool` is needed."""

from driftctl.model.calls import Message, Run, ToolUse
from driftctl.text.json_fields import Record, flag, integer, records, result_text, string
from driftctl.transcripts.entries import said


def recognises(line: Record) -> bool:
    calls = line.get("calls")
    return calls == [] or any("tool" in call for call in records(calls))


def run_of(line: Record, fallback_name: str) -> Run:
    events: list[ToolUse | Message] = []
    for call in records(line.get("calls")):
        if tool := string(call.get("tool")):
            events += said(string(call.get("text")))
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
    events += said(string(line.get("final")))
    spent = [event.tokens for event in events if isinstance(event, ToolUse) and event.tokens is not None]
    return Run(
        _label(line.get("run")) or fallback_name,
        events,
        request=string(line.get("request")) or None,
        task=_label(line.get("task")) or None,
        success=flag(line.get("success")),
        tokens=sum(spent) if spent else _tokens(line),
    )


def _has_failed(error: object) -> bool | None:
    """It may be the error's message."""
    return True if flag(error) is None and error else flag(error)


def _label(value: object) -> str:
    return str(value) if isinstance(value, int | float) else string(value)


def _tokens(holder: Record) -> int | None:
    tokens = integer(holder.get("tokens"))
    return tokens if tokens is None or tokens >= 0 else None
