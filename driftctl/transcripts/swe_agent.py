"""Parses the `.traj` files of SWE-agent and mini-swe-agent. Every action, even an edit, is a shell command."""

import re
from collections.abc import Iterator

from driftctl.model.calls import Run, Usage
from driftctl.text.json_fields import Record, count, dollars, record, records, string, text_of
from driftctl.transcripts.entries import Entry, Prompt, ToolCall, ToolResult, as_messages
from driftctl.transcripts.llm_api import openai_chat
from driftctl.transcripts.llm_api.usage import chat_usage
from driftctl.transcripts.run_builder import build_runs

CLIENT = "swe-agent"

_REJECTED = ("Your proposed edit has introduced new syntax error", "No replacement was performed")


def recognizes(document: Record) -> bool:
    steps = records(document.get("trajectory")) or records(document.get("history"))
    return any("action" in step for step in steps) or _is_mini(document)


def parse_run(document: Record, name: str) -> Run:
    entries = _mini_entries(document) if _is_mini(document) else _entries(document)
    run = build_runs(entries, name, name, CLIENT)[0]
    info = record(document.get("info"))
    stats = record(info.get("model_stats"))
    sent, received = count(stats.get("tokens_sent")), count(stats.get("tokens_received"))
    total = Usage(f"{name}:{sent}", None, sent, received, usd=dollars(stats.get("instance_cost")), is_sum=True)
    usage = run.usage or ([total] if total.tokens or total.usd else [])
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


def _first_prompt(messages: list[Record]) -> Prompt:
    prompts = (message for message in messages if message.get("role") == "user" and not message.get("is_demo"))
    return Prompt(text_of(next(prompts, {}).get("content")) or None)


def _entries(document: Record) -> Iterator[Entry]:
    history = [message for message in records(document.get("history")) if not message.get("is_demo")]
    yield _first_prompt(history)
    pairs = zip(history, [*history[1:], {}], strict=False)
    steps = records(document.get("trajectory")) or [it | {"observation": after.get("content")} for it, after in pairs]
    for number, step in enumerate(steps):
        if action := string(step.get("action")).strip():
            result = text_of(step.get("observation"))
            yield from as_messages(string(step.get("thought")))
            yield ToolCall(str(number), "bash", {"command": action})
            yield ToolResult(str(number), result, failed=result.startswith(_REJECTED) or None)


def _mini_entries(document: Record) -> Iterator[Entry]:
    """Commands are tool calls or, in version 1, the one fenced block of a message. A result is the next message."""
    messages = records(document.get("messages"))
    yield _first_prompt(messages)
    pending: list[str] = []
    for number, message in enumerate(messages):
        text = text_of(message.get("content"))
        if message.get("role") == "assistant":
            if reply := record(record(message.get("extra")).get("response")):
                yield chat_usage({"id": str(number)} | reply)
            inputs = [entry.input for entry in openai_chat.entries(message) if isinstance(entry, ToolCall)]
            if not inputs and (block := re.search(r"```(?:bash|mswea_bash_command)\n", text)):
                text, inputs = text[: block.start()], [{"command": text[block.end() :].partition("\n```")[0].strip()}]
            yield from as_messages(text)
            pending = [f"{number}.{index}" for index in range(len(inputs))]
            yield from (ToolCall(call, "bash", args) for call, args in zip(pending, inputs, strict=True))
        elif pending:
            match = re.match(r"<returncode>(-?\d{1,10})</returncode>\s*", text)
            status = int(match[1]) if match else None
            yield ToolResult(pending.pop(0), text[match.end() :] if match else text, match and status != 0, status)
