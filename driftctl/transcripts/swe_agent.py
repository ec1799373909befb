"""SWE-agent's `.traj` files, and mini-swe-agent's. Every action is a shell command, its editor's included."""

import re
from collections.abc import Iterator

from driftctl.model.calls import Run, Usage
from driftctl.text.json_fields import Record, count, dollars, record, records, string, text_of
from driftctl.transcripts.entries import Answer, Called, Entry, Prompt, said
from driftctl.transcripts.llm_api import openai_chat
from driftctl.transcripts.run_builder import assemble

CLIENT = "swe-agent"

_REJECTED = ("Your proposed edit has introduced new syntax error", "No replacement was performed")


def recognises(document: Record) -> bool:
    steps = records(document.get("trajectory")) or records(document.get("history"))
    return any("action" in step for step in steps) or _is_mini(document)


def run_of(document: Record, name: str) -> Run:
    entries = _mini_entries(document) if _is_mini(document) else _entries(document)
    run = assemble(entries, name, name, CLIENT)[0]
    info = record(document.get("info"))
    stats = record(info.get("model_stats"))
    sent, received = count(stats.get("tokens_sent")), count(stats.get("tokens_received"))
    whole = Usage(f"{name}:{sent}", None, sent, received, usd=dollars(stats.get("instance_cost")), is_sum=True)
    usage = run.usage or ([whole] if whole.tokens or whole.usd else [])
    return run._replace(
        name=name,
        task=string(document.get("instance_id")) or None,
        conversation=None,
        ended_by_itself=string(info.get("exit_status", "submitted")).lower() == "submitted",
        tokens=sum(reply.tokens for reply in usage) or None,
        usage=usage,
    )


def _is_mini(document: Record) -> bool:
    return string(document.get("trajectory_format")).startswith("mini-swe-agent")


def _request(messages: list[Record]) -> Prompt:
    asked = (message for message in messages if message.get("role") == "user" and not message.get("is_demo"))
    return Prompt(text_of(next(asked, {}).get("content")) or None)


def _entries(document: Record) -> Iterator[Entry]:
    history = [message for message in records(document.get("history")) if not message.get("is_demo")]
    yield _request(history)
    replies = zip(history, [*history[1:], {}], strict=False)
    steps = records(document.get("trajectory")) or [it | {"observation": then.get("content")} for it, then in replies]
    for number, step in enumerate(steps):
        if action := string(step.get("action")).strip():
            result = text_of(step.get("observation"))
            yield from said(string(step.get("thought")))
            yield Called(str(number), "bash", {"command": action})
            yield Answer(str(number), result, failed=result.startswith(_REJECTED) or None)


def _mini_entries(document: Record) -> Iterator[Entry]:
    """Commands are tool calls or, in version 1, the one fenced block of a message. A result is the next message."""
    messages = records(document.get("messages"))
    yield _request(messages)
    waiting: list[str] = []
    for number, message in enumerate(messages):
        text = text_of(message.get("content"))
        if message.get("role") == "assistant":
            if reply := record(record(message.get("extra")).get("response")):
                yield openai_chat.usage_of({"id": str(number)} | reply)
            inputs = [entry.input for entry in openai_chat.entries(message) if isinstance(entry, Called)]
            if not inputs and (block := re.search(r"```(?:bash|mswea_bash_command)\n", text)):
                text, inputs = text[: block.start()], [{"command": text[block.end() :].partition("\n```")[0].strip()}]
            yield from said(text)
            waiting = [f"{number}.{place}" for place in range(len(inputs))]
            yield from (Called(call, "bash", given) for call, given in zip(waiting, inputs, strict=True))
        elif waiting:
            stated = re.match(r"<returncode>(-?\d{1,10})</returncode>\s*", text)
            status = int(stated[1]) if stated else None
            yield Answer(waiting.pop(0), text[stated.end() :] if stated else text, stated and status != 0, status)
