"""Codex's rollout files. Calls are named as its hooks name them: `Bash` and `apply_patch`, each with a `command`."""

import os
from collections.abc import Iterable, Iterator

from driftctl.text.json_fields import Record, count, integer, record, result_text, string, text_of, texts
from driftctl.transcripts.entries import Answer, Called, Ended, Entry, Prompt, Speaker, Withdrawn
from driftctl.transcripts.llm_api import openai_responses

CLIENT = "codex"

_SHELL_TOOLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")
_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "token_usage_record")


def recognises(line: Record) -> bool:
    return line.get("type") in _LINES and isinstance(line.get("payload"), dict)


def all_entries(path: str, lines: Iterable[Record], state: Record) -> Iterator[Entry]:
    for line in lines:
        yield from entries(line, state)


def entries(line: Record, state: Record) -> Iterator[Entry]:
    kind, payload = line.get("type"), record(line.get("payload"))
    if kind == "session_meta":
        _open(payload, state)
    ordinal, marks = integer(line.get("ordinal")), record(line.get("metadata"))
    if (ordinal is not None and ordinal < state.get("own_from", 0)) or marks.get("compaction_output"):
        return
    yield Speaker(state.get("agent", ""))
    if kind == "turn_context":
        state["model"] = string(payload.get("model"))
    elif kind == "token_usage_record":
        state["has_records"] = True
        fallback = {"model": state.get("model"), "id": f"{state.get('thread')}:{ordinal}"}
        yield openai_responses.usage_of(fallback | payload)
    elif kind == "response_item":
        yield from _item(payload, state)
    elif kind == "event_msg":
        yield from _event(payload, state)


def subagent_files(path: str, state: Record) -> list[str]:
    """Each is filed under the day on which it began, so one that is not beside its parent is on a later day."""
    children = record(state.get("children"))
    for thread in [thread for thread, file in children.items() if file is None]:
        children[thread] = _find(thread, os.path.dirname(os.path.abspath(path)))
    return [file for file in children.values() if file]


def _find(thread: str, folder: str) -> str | None:
    from glob import escape, glob

    *above, year, month, day = ["", "", *folder.split(os.sep)]
    folders = [folder]
    if (year + month + day).isdigit():
        days = glob(os.path.join(escape(os.sep.join(above[2:])), "[0-9]*", "[0-9]*", "[0-9]*"))
        folders += sorted(other for other in days if other > folder)
    pattern = f"rollout-*{escape(thread)}.jsonl"
    return next((file for place in folders for file in glob(os.path.join(escape(place), pattern))), None)


def _open(meta: Record, state: Record) -> None:
    """A subagent's file goes on with a copy of its parent's history, header and all."""
    if "thread" not in state and ("subagent" in record(meta.get("source")) or meta.get("thread_source") == "subagent"):
        state["agent"] = string(meta.get("id")) or "subagent"
        state["own_from"] = count(meta.get("subagent_history_start_ordinal"))
    state["thread"] = string(meta.get("id"))


def _item(item: Record, state: Record) -> Iterator[Entry]:
    if item.get("type") == "agent_message" and text_of(item.get("content")).startswith("Message Type: NEW_TASK"):
        yield Prompt(text_of(item.get("content")).partition("Payload:")[2].strip() or None)
    for entry in openai_responses.entries(item):
        if isinstance(entry, Called):
            if entry.tool == "exec":
                state["script"], state["script_made_calls"] = entry.id, False
            yield _as_hooks_name_it(entry)
        elif isinstance(entry, Answer) and entry.id == state.get("script") and state.get("script_made_calls"):
            script_itself_failed = entry.cancelled or "Script error:" in entry.result
            yield entry._replace(exit_status=None) if script_itself_failed else Withdrawn(entry.id)
        elif isinstance(entry, Prompt):
            yield entry._replace(id=string(item.get("id")))
        else:
            yield entry


def _as_hooks_name_it(call: Called) -> Called:
    given = record(call.input)
    if call.tool in _SHELL_TOOLS and (command := _command(given.get("cmd") or given.get("command"))):
        return Called(call.id, "Bash", {"command": command} | {key: given[key] for key in given.keys() & {"workdir"}})
    if call.tool == "apply_patch":
        return Called(call.id, call.tool, {"command": string(given.get("input") or call.input)})
    return call


def _command(value: object) -> str:
    words = texts(value)
    if isinstance(value, str) or (len(words) == 3 and words[1] in ("-c", "-lc")):
        return "".join(words[-1:])
    from shlex import join

    return join(words)


def _event(event: Record, state: Record) -> Iterator[Entry]:
    match event.get("type"):
        case "item_completed" if not state.get("ended"):
            # What is left running is killed after the turn. That is nothing the agent did or saw.
            yield from _completed(record(event.get("item")), state)
        case "task_started":
            state.pop("ended", None)
        case "exec_command_end":
            yield _outcome(event | {"id": event.get("call_id")}, string(event.get("aggregated_output")))
        case "collab_agent_spawn_end":
            _note_child(event.get("new_thread_id"), state)
        case "task_complete" | "turn_aborted" as ending:
            state["ended"] = True
            yield Ended(by_itself=ending == "task_complete" and not event.get("error"))
        case "token_count" if not state.get("has_records"):
            # Earlier versions have only this event, and repeat it. The running total tells one reply from the next.
            info = record(event.get("info"))
            reply = f"{state.get('thread')}:{count(record(info.get('total_token_usage')).get('total_tokens'))}"
            usage = info.get("last_token_usage")
            yield openai_responses.usage_of({"id": reply, "model": state.get("model"), "usage": usage})


def _completed(item: Record, state: Record) -> Iterator[Entry]:
    """In code mode, this is the only record of the calls that a script made."""
    given: object
    match item.get("type"):
        case "CommandExecution":
            tool, given = "Bash", {"command": _command(item.get("command"))}
            result = string(item.get("aggregated_output"))
        case "FileChange":
            tool, given = "apply_patch", {"command": _patch(record(item.get("changes")))}
            result = string(item.get("stdout")) + string(item.get("stderr"))
        case "McpToolCall":
            tool, given = f"mcp__{string(item.get('server'))}__{string(item.get('tool'))}", item.get("arguments")
            result = result_text(record(item.get("result")).get("content") or item.get("error"))
        case _:
            for thread in texts(item.get("agent_thread_id") or item.get("receiver_thread_ids")):
                _note_child(thread, state)
            return
    state["script_made_calls"] = True
    yield Called(string(item.get("id")), tool, given, restated=True)
    yield _outcome(item, result)


def _outcome(item: Record, result: str) -> Answer:
    call, status = string(item.get("id")), integer(item.get("exit_code"))
    if item.get("status") == "declined":
        return Answer(call, result, cancelled=True)
    return Answer(call, result, bool(status) or item.get("status") == "failed", status)


def _note_child(thread: object, state: Record) -> None:
    if string(thread).replace("-", "").isalnum():
        state.setdefault("children", {}).setdefault(thread, None)


def _patch(changes: Record) -> str:
    lines = ["*** Begin Patch"]
    for path, value in changes.items():
        change = record(value)
        lines.append(f"*** {string(change.get('type')).title()} File: {string(path)}")
        if moved := string(change.get("move_path")):
            lines.append(f"*** Move to: {moved}")
        if change.get("type") == "add":
            lines += ["+" + line for line in string(change.get("content")).splitlines()]
        lines += string(change.get("unified_diff")).splitlines()
    return "\n".join([*lines, "*** End Patch\n"])
