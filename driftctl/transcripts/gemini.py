"""Gemini CLI's chats: lines that write each message several times over, or, from earlier versions, one document."""

import os
import re
from collections.abc import Iterable, Iterator

from driftctl.model.calls import Message, Usage
from driftctl.text.json_fields import Record, count, record, records, result_text, string, text_of, texts
from driftctl.transcripts.entries import Answer, Called, Ended, Entry, Prompt, Speaker, said
from driftctl.transcripts.prompts import request_in

CLIENT = "gemini"

_REMEMBERED = 16
_REFUSED = ("Tool execution blocked", "Tool execution denied", "Tool execution for", "[Operation Cancelled]")
_SHELL_TRAILER = r"\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*"


def recognises(line: Record) -> bool:
    if "sessionId" in line and "type" not in line:
        return "projectHash" in line or "messages" in line
    return line.get("type") == "gemini"


def all_entries(path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
    """A message that was rewound or compressed away still happened, and stays."""
    latest: dict[object, Record] = {}
    for line in lines:
        _read_header(line, state)
        for message in records(record(line.get("$set", line)).get("messages")) or [line]:
            latest[string(message.get("id")) or len(latest)] = message
    yield Speaker(state.get("agent", ""))
    for message in latest.values():
        yield from _message(message)


def entries(line: Record, state: Record) -> Iterator[Entry]:
    _read_header(line, state)
    yield Speaker(state.get("agent", ""))
    heard = state.setdefault("heard", [])
    fresh = set()
    for entry in _message(line):
        if isinstance(entry, Message):
            key = f"{string(line.get('id'))}:{entry.is_reasoning:d}"
            if key in heard:
                continue
            fresh.add(key)
        yield entry
    state["heard"] = [*heard, *sorted(fresh)][-_REMEMBERED:]


def subagent_files(path: str, state: Record) -> list[str]:
    if not string(state.get("session")).replace("-", "").isalnum():
        return []
    top = os.path.join(os.path.dirname(path), state["session"])
    found = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    return sorted(file for file in found if file.endswith((".jsonl", ".json")))


def _read_header(line: Record, state: Record) -> None:
    if session := string(line.get("sessionId")):
        state["session"] = session
        if line.get("kind") == "subagent":
            state["agent"] = session


def _message(message: Record) -> Iterator[Entry]:
    name, content = string(message.get("id")), message.get("content")
    if message.get("type") == "user":
        is_result = any("functionResponse" in part for part in records(content))
        if not is_result and (request := request_in(texts(content))) and not re.fullmatch(r"/[a-z]+", request):
            yield Prompt(request, name)
    elif message.get("type") == "error" or (message.get("type") == "info" and "cancelled" in text_of(content)):
        yield Ended(by_itself=False)
    elif message.get("type") == "gemini":
        if name:
            yield _usage(name, message)
        for thought in records(message.get("thoughts")):
            yield from said(text_of([thought.get("subject"), thought.get("description")]), is_reasoning=True)
        yield from said(text_of([part for part in records(content) if not part.get("thought")] or content))
        for call in records(message.get("toolCalls")):
            yield from _call(call)


def _usage(name: str, message: Record) -> Usage:
    tokens = record(message.get("tokens"))
    cached = count(tokens.get("cached"))
    return Usage(
        name,
        string(message.get("model")) or None,
        input=max(count(tokens.get("input")) - cached, 0) + count(tokens.get("tool")),
        output=count(tokens.get("output")) + count(tokens.get("thoughts")),
        cache_read=cached,
    )


def _call(call: Record) -> Iterator[Entry]:
    name, tool, status = string(call.get("id")), string(call.get("name")), call.get("status")
    if not tool:
        return
    yield Called(name, tool, call.get("args"))
    if status not in ("success", "error", "cancelled") and not call.get("result"):
        return
    responses = [record(record(part.get("functionResponse")).get("response")) for part in records(call.get("result"))]
    text = "\n".join(result_text(it.get("error") or it.get("output")) for it in responses if it)
    failed = status == "error" or any(it.get("error") for it in responses)
    if status == "cancelled" or (failed and text.startswith(_REFUSED)):
        yield Answer(name, text, cancelled=True)
    elif tool == "run_shell_command" and not failed:
        yield _shell_answer(name, text, record(call.get("args")).get("is_background") is True)
    else:
        yield Answer(name, text, failed)
    if tool == "complete_task" and not failed:
        yield Ended(by_itself=True)


def _shell_answer(name: str, text: str, in_background: bool) -> Answer:
    """The trailer holds a process id, and an exit status only if that is not 0."""
    text = text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    trailer: dict[str, str] = {}
    while (end := text.rfind("\n")) >= 0 and re.fullmatch(_SHELL_TRAILER, text[end:]):
        key, _, value = text[end + 1 :].partition(": ")
        if key in trailer:
            break
        trailer[key], text = value, text[:end]
    if text.startswith("Command: ") and trailer:  # Earlier versions also repeat the command.
        text = text.partition("\nOutput: ")[2].removesuffix("\nError: (none)")
    if in_background or text.startswith(("Command moved to background", "Command is running in background")):
        return Answer(name, text, failed=False, in_background=True)
    if text.startswith("Command was cancelled by user"):
        return Answer(name, text, cancelled=True)
    if text.startswith("Command was automatically cancelled") or trailer.get("Signal", "0") not in ("0", "(none)"):
        return Answer(name, text, failed=True)
    stated = trailer.get("Exit Code", "0" if trailer or text.startswith("Output: ") else "")
    status = int(stated) if re.fullmatch(r"-?\d{1,10}", stated) else None
    return Answer(name, text.removeprefix("Output: "), None if status is None else status != 0, status)
