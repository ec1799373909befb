"""Claude Code's transcripts, and what it prints with `--output-format stream-json`.

Tokens that are in Claude Code's own total but on no line of its transcript, such as those of a compaction.
"""

import os
import re
from collections.abc import Iterable, Iterator

from driftctl.model.calls import Usage
from driftctl.text.json_fields import Record, count, record, string
from driftctl.transcripts.entries import Answer, Ended, Entry, Prompt, Speaker
from driftctl.transcripts.llm_api import anthropic_messages

CLIENT = "claude-code"

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation", "api-request-route", "progress")
_WRITTEN_BY_CLIENT = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "isSynthetic")
_STILL_RUNNING = ("backgroundTaskId", "timedOutAfterMs", "isAsync")


def recognises(line: Record) -> bool:
    if line.get("type") in ("user", "assistant"):
        return "content" in record(line.get("message"))
    return line.get("type") in _BOOKKEEPING and not line.keys().isdisjoint(("sessionId", "leafUuid", "messageId"))


def all_entries(path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
    """A resumed session can repeat lines, and a subagent's can be both in its own file and in its parent's."""
    seen: set[str] = set()
    sidechains: dict[str, str] = {}
    filed = {os.path.basename(file) for file in subagent_files(path, state)}
    for outer in lines:
        line = _unwrapped(outer)
        if f"agent-{_agent(line)}.jsonl" in filed:
            continue
        uuid = string(line.get("uuid"))
        if line.get("isSidechain") and not line.get("agentId"):
            # Early versions interleave their subagents, with only the chain of parents to tell them apart.
            line["agentId"] = sidechains[uuid] = sidechains.get(string(line.get("parentUuid")), uuid[:8])
        if not uuid or uuid not in seen:
            yield from entries(line, {})
        else:
            yield from (entry for entry in entries(line, {}) if isinstance(entry, Speaker | Usage))
        seen.add(uuid)


def entries(line: Record, state: Record) -> Iterator[Entry]:
    line = _unwrapped(line)
    kind, message = line.get("type"), record(line.get("message"))
    if "forkedFrom" in line or line.get("requestSessionId") not in (None, line.get("sessionId")):
        state["is_fork"] = True
    # A fork's total includes its parent's subagents and compactions, which were counted there.
    if kind == "cost-state" and not state.get("is_fork"):
        state["own_total"] = _own_total(line)
    if kind not in ("user", "assistant"):
        return
    yield Speaker(_agent(line))
    uuid = string(line.get("uuid"))
    if message.get("model") == "<synthetic>":
        if line.get("isApiErrorMessage"):
            yield Ended(by_itself=False)
        return
    for entry in anthropic_messages.entries(message | {"role": kind}, uuid):
        if isinstance(entry, Answer):
            yield _with_details(entry, line)
        elif not isinstance(entry, Prompt) or _is_asked(line):
            yield entry
    details = record(line.get("toolUseResult"))
    if details.get("status") == "completed" and (child := string(details.get("agentId"))):
        # Where a subagent's messages are relayed, its last one is not.
        yield from (Speaker(child), Ended(by_itself=True))
    if kind == "assistant":
        state.pop("own_total", None)
        yield anthropic_messages.usage_of(message, uuid)


def subagent_files(path: str, state: Record) -> list[str]:
    top = os.path.join(os.path.splitext(path)[0], "subagents")
    found = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    return sorted(file for file in found if file.endswith(".jsonl"))


def _unwrapped(line: Record) -> Record:
    """Some versions relay a subagent's messages as progress of the call that started it."""
    data = record(line.get("data"))
    if line.get("type") != "progress" or data.get("type") != "agent_progress":
        return line
    return record(data.get("message")) | {"isSidechain": True, "agentId": data.get("agentId")}


def _agent(line: Record) -> str:
    if line.get("isSidechain"):
        return string(line.get("agentId")) or "subagent"
    return string(line.get("parent_tool_use_id"))


def _is_asked(line: Record) -> bool:
    from_a_task = record(line.get("origin")).get("kind") == "task-notification"
    return not from_a_task and not any(line.get(mark) for mark in _WRITTEN_BY_CLIENT)


def _with_details(answer: Answer, line: Record) -> Answer:
    details = record(line.get("toolUseResult") or line.get("tool_use_result"))
    if details.get("interrupted") is True or record(line.get("permissionDecision")).get("decision") == "reject":
        return answer._replace(cancelled=True, exit_status=None)
    if any(details.get(mark) for mark in _STILL_RUNNING):
        return answer._replace(in_background=True)
    # The client also reports success for some other statuses, such as grep's 1, and then says what they mean.
    excused = details.get("exitMeaning") or details.get("returnCodeInterpretation")
    if "stdout" in details and answer.failed is False and not answer.in_background and not excused:
        return answer._replace(exit_status=0)
    return answer


def _own_total(line: Record) -> Record:
    """Input, output, cache reads and cache writes by model, since the session began."""
    keys = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    models = record(line.get("modelUsage")).items()
    return {
        "since": str(line.get("startTime"))[:20],
        "models": {string(model): [count(record(used).get(key)) for key in keys] for model, used in models},
    }


_RECENT = 8
"""The lines of one reply lie close together."""


def note(usage: Usage, state: Record) -> None:
    """Keeps a file's sum by model."""
    recent = state.setdefault("recent", {})
    before = recent.pop(usage.id, [0] * 4)
    stated = (usage.input, usage.output, usage.cache_read, usage.cache_write + usage.cache_write_1h)
    now = recent[usage.id] = list(map(max, before, stated))
    listed = state.setdefault("listed", {}).setdefault(_family(usage.model or ""), [0] * 4)
    listed[:] = [total + new - old for total, new, old in zip(listed, now, before, strict=True)]
    if len(recent) > _RECENT:
        del recent[next(iter(recent))]


def remainder(own_total: Record, states: list[Record]) -> Iterator[Usage]:
    """Grows over a session, under one id for each model."""
    listed = [(model, counts) for state in states for model, counts in state.get("listed", {}).items()]
    own = own_total["models"]
    # Should the two name a model differently, it still must not count twice.
    left = _less(_sum(list(own.values())), _sum([counts for _, counts in listed]))
    for family in dict.fromkeys(map(_family, own)):
        names = [model for model in own if _family(model) == family]
        missing = _less(_sum([own[name] for name in names]), _sum([it for model, it in listed if model == family]))
        fresh, output, read, written = taken = list(map(min, missing, left))
        left = _less(left, taken)
        if any(taken):
            yield Usage(f"unlisted:{own_total['since']}:{family}", names[0], fresh, output, read, written, is_sum=True)


def _family(model: str) -> str:
    return re.sub(r"-\d{8}|\[.*", "", model)


def _sum(rows: list[list[int]]) -> list[int]:
    return [sum(row[field] for row in rows) for field in range(4)]


def _less(row: list[int], other: list[int]) -> list[int]:
    return [max(one - two, 0) for one, two in zip(row, other, strict=True)]
