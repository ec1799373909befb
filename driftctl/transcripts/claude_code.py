"""Parses Claude Code's transcripts, and what it prints with `--output-format stream-json`."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record, count, record, records, string, texts
from driftctl.transcripts.entries import Details, Entry, Instruction, Position, Prompt, Speaker, Stop, ToolResult, Wait
from driftctl.transcripts.llm_api import anthropic_messages
from driftctl.transcripts.llm_api.usage import anthropic_usage

CLIENT = "claude-code"

_METADATA_TYPES = ("summary", "file-history-snapshot", "queue-operation", "api-request-route", "progress")
_WRITTEN_BY_CLIENT = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "isSynthetic")
_STILL_RUNNING = ("backgroundTaskId", "timedOutAfterMs", "isAsync")
_POSITION_KEYS = ("timestamp", "cwd", "sessionId", "gitBranch")
_BEFORE_FEEDBACK = "the user said:\n"
_MAX_RECENT_REPLIES = 8
"""The lines of one reply are close together, so a few ids are enough to recognize a repeated report."""


def recognizes(line: Record) -> bool:
    if line.get("type") in ("user", "assistant"):
        return "content" in record(line.get("message"))
    return line.get("type") in _METADATA_TYPES and not line.keys().isdisjoint(("sessionId", "leafUuid", "messageId"))


def all_entries(path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
    """Drop duplicates: a resumed session can repeat lines, and a subagent's can also be in its parent's file."""
    seen: set[str] = set()
    sidechains: dict[str, str] = {}
    subagent_names = {os.path.basename(file) for file in subagent_files(path, state)}
    for outer in lines:
        line = _unwrap_progress(outer)
        if f"agent-{_agent_id(line)}.jsonl" in subagent_names:
            continue
        uuid = string(line.get("uuid"))
        if line.get("isSidechain") and not line.get("agentId"):
            # Early versions interleave subagents, and only the chain of parent ids tells them apart.
            line["agentId"] = sidechains[uuid] = sidechains.get(string(line.get("parentUuid")), uuid[:8])
        if line.get("type") in ("user", "assistant"):
            yield Position(*(string(line.get(key) or outer.get(key)) for key in _POSITION_KEYS))
            if details := record(line.get("toolUseResult") or line.get("tool_use_result")):
                blocks = records(record(line.get("message")).get("content"))
                yield from (Details(string(it["tool_use_id"]), details) for it in blocks[:1] if "tool_use_id" in it)
            elif line["type"] == "user" and texts(record(line.get("message")).get("content")):
                yield from (Speaker(_agent_id(line)), Wait())
        is_repeat = uuid and uuid in seen
        yield from (entry for entry in entries(line, {}) if not is_repeat or isinstance(entry, Speaker | Usage))
        seen.add(uuid)


def entries(line: Record, state: Record) -> Iterator[Entry]:
    line = _unwrap_progress(line)
    kind, message = line.get("type"), record(line.get("message"))
    if "forkedFrom" in line or line.get("requestSessionId") not in (None, line.get("sessionId")):
        state["is_fork"] = True
    # A fork's total includes its parent's subagents and compactions, which were counted there.
    if kind == "cost-state" and not state.get("is_fork"):
        state["own_total"] = _parse_own_total(line)
    queued = record(line.get("attachment"))
    if queued.get("type") == "queued_command" and queued.get("commandMode") == "prompt":
        yield Instruction("\n".join(texts(queued.get("prompt"))), is_command=False)
    if kind not in ("user", "assistant"):
        return
    yield Speaker(_agent_id(line))
    uuid = string(line.get("uuid"))
    if message.get("model") == "<synthetic>":
        if line.get("isApiErrorMessage"):
            yield Stop(by_itself=False)
        return
    text = "\n".join(texts(message.get("content"))) if kind == "user" else ""
    if state.pop("follows_command", False) and line.get("isMeta"):
        yield Instruction(text, is_command=True)
    elif text.startswith("<command-message>"):
        state["follows_command"] = True
    for entry in anthropic_messages.entries(message | {"role": kind}, uuid):
        if isinstance(entry, ToolResult):
            yield _with_details(entry, line)
            if entry.cancelled and (feedback := entry.text.partition(_BEFORE_FEEDBACK)[2]):
                yield Instruction(feedback, is_command=False)
        elif not isinstance(entry, Prompt) or _is_from_user(line):
            yield entry
    details = record(line.get("toolUseResult"))
    if details.get("status") == "completed" and (child := string(details.get("agentId"))):
        # When a subagent's messages are relayed in its parent's file, the last one is left out.
        yield from (Speaker(child), Stop(by_itself=True))
    if kind == "assistant":
        state.pop("own_total", None)
        yield anthropic_usage(message, uuid)


def subagent_files(path: str, state: Record) -> list[str]:
    root = os.path.join(os.path.splitext(path)[0], "subagents")
    files = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
    return sorted(file for file in files if file.endswith(".jsonl"))


def _unwrap_progress(line: Record) -> Record:
    """Some versions relay a subagent's messages as progress of the call that started it."""
    data = record(line.get("data"))
    if line.get("type") != "progress" or data.get("type") != "agent_progress":
        return line
    return record(data.get("message")) | {"isSidechain": True, "agentId": data.get("agentId")}


def _agent_id(line: Record) -> str:
    if line.get("isSidechain"):
        return string(line.get("agentId")) or "subagent"
    return string(line.get("parent_tool_use_id"))


def _is_from_user(line: Record) -> bool:
    is_from_task = record(line.get("origin")).get("kind") == "task-notification"
    return not is_from_task and not any(line.get(key) for key in _WRITTEN_BY_CLIENT)


def _with_details(result: ToolResult, line: Record) -> ToolResult:
    details = record(line.get("toolUseResult") or line.get("tool_use_result"))
    if details.get("interrupted") is True or record(line.get("permissionDecision")).get("decision") == "reject":
        return result._replace(cancelled=True, exit_status=None)
    if any(details.get(key) for key in _STILL_RUNNING):
        return result._replace(in_background=True)
    # Claude Code also reports some non-zero statuses, such as grep's 1, as success, and then explains them.
    explanation = details.get("exitMeaning") or details.get("returnCodeInterpretation")
    if "stdout" in details and result.failed is False and not result.in_background and not explanation:
        return result._replace(exit_status=0)
    return result


def _parse_own_total(line: Record) -> Record:
    """Return Claude Code's own count, by model, of the session's input, output, cache-read and cache-write tokens."""
    keys = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    models = record(line.get("modelUsage")).items()
    return {
        "since": str(line.get("startTime"))[:20],
        "models": {string(model): [count(record(used).get(key)) for key in keys] for model, used in models},
    }


def add_to_totals(usage: Usage, state: Record) -> None:
    """Add a reply to the file's token totals by model, which `unlisted_usage` compares with Claude Code's own."""
    by_model: dict[str, list[Usage]] = {}
    for part in usage.parts:
        by_model.setdefault(_base_name(part.model or ""), []).append(part)
    recent = state.setdefault("recent", {})
    for model, parts in by_model.items():
        key = usage.id if model == _base_name(usage.model or "") else f"{usage.id}:{model}"
        before = recent.pop(key, [0] * 4)
        rows = [(it.input, it.output, it.cache_read, it.cache_write + it.cache_write_1h) for it in parts]
        after = recent[key] = list(map(max, before, map(sum, zip(*rows, strict=True))))
        totals = state.setdefault("listed", {}).setdefault(model, [0] * 4)
        totals[:] = [total + new - old for total, new, old in zip(totals, after, before, strict=True)]
        if len(recent) > _MAX_RECENT_REPLIES:
            del recent[next(iter(recent))]


def unlisted_usage(own_total: Record, states: list[Record]) -> Iterator[Usage]:
    """Yield the tokens that are in Claude Code's own total but on no transcript line, such as those of a compaction.

    Each model has one id, whose counts grow during the session.
    """
    listed = [(model, counts) for state in states for model, counts in state.get("listed", {}).items()]
    by_model = own_total["models"]
    # Cap by the overall difference, so that a model that the two sources name differently is not counted twice.
    remaining = _sum_counts(by_model.values()) - _sum_counts(counts for _, counts in listed)
    for base in dict.fromkeys(map(_base_name, by_model)):
        names = [model for model in by_model if _base_name(model) == base]
        on_lines = _sum_counts(counts for model, counts in listed if model == base)
        if missing := (_sum_counts(by_model[name] for name in names) - on_lines) & remaining:
            remaining -= missing
            counts: Record = dict(missing)
            yield Usage(f"unlisted:{own_total['since']}:{base}", names[0], **counts, is_sum=True)


def _base_name(model: str) -> str:
    return re.sub(r"[-@]\d{8}|\[.*", "", model)


def _sum_counts(rows: Iterable[list[int]]) -> Counter[str]:
    fields = ("input", "output", "cache_read", "cache_write")
    return sum((Counter(dict(zip(fields, row, strict=True))) for row in rows), Counter())
