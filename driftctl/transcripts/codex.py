"""Parses Codex's rollout files. Calls are named as in its hooks: `Bash` and `apply_patch`, each with a `command`."""

import os
import shlex
from collections.abc import Iterable, Iterator
from glob import escape, glob

from driftctl.text.json_fields import Record, count, integer, record, result_text, string, text_of, texts
from driftctl.transcripts.entries import Details, Entry, Position, Prompt, Speaker, Stop, ToolCall, ToolResult, Wrapper
from driftctl.transcripts.llm_api import openai_responses
from driftctl.transcripts.llm_api.usage import responses_usage

CLIENT = "codex"

_SHELL_TOOLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")
_GIT_KEYS = ("branch", "commit_hash")
_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "token_usage_record")


def recognizes(line: Record) -> bool:
    return line.get("type") in _LINE_TYPES and isinstance(line.get("payload"), dict)


def all_entries(path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
    for line in lines:
        time, payload = string(line.get("timestamp")), record(line.get("payload"))
        if line.get("type") == "session_meta" and "thread" not in state:
            git, session = record(payload.get("git")), string(payload.get("session_id") or payload.get("id"))
            yield Position(time, string(payload.get("cwd")), session, *map(string, map(git.get, _GIT_KEYS)))
        else:
            yield Position(time, string(payload.get("cwd")) if line.get("type") == "turn_context" else "")
        if (item := record(payload.get("item")) or payload).keys() & {"changes", "cwd"}:
            yield Details(string(item.get("call_id") or item.get("id")), item)
        yield from entries(line, state)


def entries(line: Record, state: Record) -> Iterator[Entry]:
    kind, payload = line.get("type"), record(line.get("payload"))
    if kind == "session_meta":
        _read_header(payload, state)
    ordinal, metadata = integer(line.get("ordinal")), record(line.get("metadata"))
    if (ordinal is not None and ordinal < state.get("own_from", 0)) or metadata.get("compaction_output"):
        return
    yield Speaker(state.get("agent", ""))
    if kind == "turn_context":
        state["model"] = string(payload.get("model"))
    elif kind == "token_usage_record":
        state["has_records"] = True
        fallback = {"model": state.get("model"), "id": f"{state.get('thread')}:{ordinal}"}
        yield responses_usage(fallback | payload)
    elif kind == "response_item":
        yield from _item_entries(payload, state)
    elif kind == "event_msg":
        yield from _event_entries(payload, state)


def subagent_files(path: str, state: Record) -> list[str]:
    children = record(state.get("children"))
    for thread in [thread for thread, file in children.items() if file is None]:
        children[thread] = _find_rollout(thread, os.path.dirname(os.path.abspath(path)))
    return [file for file in children.values() if file]


def _find_rollout(thread: str, folder: str) -> str | None:
    """Search the parent's folder, then later days, since Codex files a rollout under the day on which it began."""
    *parents, year, month, day = ["", "", *folder.split(os.sep)]
    folders = [folder]
    if (year + month + day).isdigit():
        days = glob(os.path.join(escape(os.sep.join(parents[2:])), "[0-9]*", "[0-9]*", "[0-9]*"))
        folders += sorted(other for other in days if other > folder)
    pattern = f"rollout-*{escape(thread)}.jsonl"
    return next((file for candidate in folders for file in glob(os.path.join(escape(candidate), pattern))), None)


def _read_header(meta: Record, state: Record) -> None:
    """Only the first header can mark a subagent: its file continues with its parent's history, header included."""
    if "thread" not in state and ("subagent" in record(meta.get("source")) or meta.get("thread_source") == "subagent"):
        state["agent"] = string(meta.get("id")) or "subagent"
        state["own_from"] = count(meta.get("subagent_history_start_ordinal"))
    state["thread"] = string(meta.get("id"))


def _item_entries(item: Record, state: Record) -> Iterator[Entry]:
    if item.get("type") == "agent_message" and text_of(item.get("content")).startswith("Message Type: NEW_TASK"):
        yield Prompt(text_of(item.get("content")).partition("Payload:")[2].strip() or None)
    for entry in openai_responses.entries(item):
        if isinstance(entry, ToolCall):
            if entry.tool == "exec":
                state["script"], state["script_made_calls"] = entry.id, False
            yield _normalize_call(entry)
        elif isinstance(entry, ToolResult) and entry.id == state.get("script") and state.get("script_made_calls"):
            script_itself_failed = entry.cancelled or "Script error:" in entry.text
            yield entry._replace(exit_status=None) if script_itself_failed else Wrapper(entry.id)
        elif isinstance(entry, Prompt):
            yield entry._replace(id=string(item.get("id")))
        else:
            yield entry


def _normalize_call(call: ToolCall) -> ToolCall:
    args = record(call.input)
    if call.tool in _SHELL_TOOLS and (command := _command_text(args.get("cmd") or args.get("command"))):
        return ToolCall(call.id, "Bash", {"command": command} | {key: args[key] for key in args.keys() & {"workdir"}})
    if call.tool == "apply_patch":
        return ToolCall(call.id, call.tool, {"command": string(args.get("input") or call.input)})
    return call


def _command_text(value: object) -> str:
    words = texts(value)
    if isinstance(value, str) or (len(words) == 3 and words[1] in ("-c", "-lc")):
        return "".join(words[-1:])
    return shlex.join(words)


def _event_entries(event: Record, state: Record) -> Iterator[Entry]:
    match event.get("type"):
        case "item_completed" if not state.get("ended"):
            # Commands still running after the turn are killed. The agent neither did nor saw that.
            yield from _completed_item_entries(record(event.get("item")), state)
        case "task_started":
            state.pop("ended", None)
        case "exec_command_end":
            yield _tool_result(event | {"id": event.get("call_id")}, string(event.get("aggregated_output")))
        case "collab_agent_spawn_end":
            _add_subagent(event.get("new_thread_id"), state)
        case "task_complete" | "turn_aborted" as ending:
            state["ended"] = True
            yield Stop(by_itself=ending == "task_complete" and not event.get("error"))
        case "token_count" if not state.get("has_records"):
            # Earlier versions have only this event, and repeat it. The running total identifies the reply.
            info = record(event.get("info"))
            reply_id = f"{state.get('thread')}:{count(record(info.get('total_token_usage')).get('total_tokens'))}"
            usage = info.get("last_token_usage")
            yield responses_usage({"id": reply_id, "model": state.get("model"), "usage": usage})


def _completed_item_entries(item: Record, state: Record) -> Iterator[Entry]:
    """Parse a completed item. In code mode, these are the only record of the calls that a script made."""
    args: object
    match item.get("type"):
        case "CommandExecution":
            tool, args = "Bash", {"command": _command_text(item.get("command"))}
            result = string(item.get("aggregated_output"))
        case "FileChange":
            tool, args = "apply_patch", {"command": _format_patch(record(item.get("changes")))}
            result = string(item.get("stdout")) + string(item.get("stderr"))
        case "McpToolCall":
            tool, args = f"mcp__{string(item.get('server'))}__{string(item.get('tool'))}", item.get("arguments")
            result = result_text(record(item.get("result")).get("content") or item.get("error"))
        case _:
            for thread in texts(item.get("agent_thread_id") or item.get("receiver_thread_ids")):
                _add_subagent(thread, state)
            return
    state["script_made_calls"] = True
    yield ToolCall(string(item.get("id")), tool, args, may_be_duplicate=True)
    yield _tool_result(item, result)


def _tool_result(item: Record, result: str) -> ToolResult:
    call_id, status = string(item.get("id")), integer(item.get("exit_code"))
    if item.get("status") == "declined":
        return ToolResult(call_id, result, cancelled=True)
    return ToolResult(call_id, result, bool(status) or item.get("status") == "failed", status)


def _add_subagent(thread: object, state: Record) -> None:
    if string(thread).replace("-", "").isalnum():
        state.setdefault("children", {}).setdefault(thread, None)


def _format_patch(changes: Record) -> str:
    lines = ["*** Begin Patch"]
    for path, value in changes.items():
        change = record(value)
        lines.append(f"*** {string(change.get('type')).title()} File: {string(path)}")
        if new_path := string(change.get("move_path")):
            lines.append(f"*** Move to: {new_path}")
        if change.get("type") == "add":
            lines += ["+" + line for line in string(change.get("content")).splitlines()]
        lines += string(change.get("unified_diff")).splitlines()
    return "\n".join([*lines, "*** End Patch\n"])
