"""Reads the Claude Code sessions that the Entire CLI keeps on a branch of a repository. No command in them is run."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from plumbing import git

from driftctl.text.json_fields import Record, parse_json, record, records, result_text, string, texts
from driftctl.transcripts.prompts import extract_prompt, is_interruption, is_summary

BRANCH = "entire/checkpoints/v1"


@dataclass
class Event:
    hook: str
    fields: Record
    lines: list[str] = field(default_factory=list)
    """The lines that the transcript gained since the previous event."""
    path: str | None = None
    before: str | None = None
    after: str | None = None
    """For an edit, the file's text as the client found it and as it left it."""
    is_planted: bool = False


@dataclass
class Session:
    name: str
    base: str
    folder: str
    """Where the project was on its author's machine."""
    events: list[Event]

    @property
    def edits(self) -> list[Event]:
        return [it for it in self.events if it.path]


def saved_transcripts(clone: Path) -> list[tuple[str, str, str, set[str]]]:
    """Return each session's id, its client, the path of its longest transcript, and the ids of its checkpoints."""
    transcripts: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
    checkpoints: dict[str, set[str]] = defaultdict(set)
    for row in git(clone, "ls-tree", "-r", "--long", BRANCH).decode().splitlines():
        size, path = row.split(maxsplit=4)[3:]
        if path.endswith("/full.jsonl") and size.isdecimal():
            about = record(parse_json(_read(clone, BRANCH, path.replace("full.jsonl", "metadata.json")) or ""))
            client = string(about.get("agent")).replace("Agent", "") or "Claude Code"
            transcripts[name := string(about.get("session_id"))].append((int(size), client, path))
            checkpoints[name].add(string(about.get("checkpoint_id")))
    return [(name, *max(transcripts[name])[1:], checkpoints[name]) for name in sorted(transcripts)]


def read_sessions(clone: Path, max_calls: int) -> Iterator[Session]:
    """Yield each session that a commit refers to. It is taken to begin on the parent of the first such commit."""
    trailer = "--format=%P %(trailers:key=Entire-Checkpoint,valueonly,separator=%x20)"
    log = git(clone, "log", "--exclude=entire/*", "--branches", "--no-merges", "--reverse", trailer).decode()
    commits = [words for line in log.splitlines() if len(words := line.split()) > 1]
    for name, _, path, checkpoints in saved_transcripts(clone):
        if base := next((parent for parent, *ids in commits if checkpoints.intersection(ids)), None):
            lines = (_read(clone, BRANCH, path) or "").split("\n")
            events = list(_events(lines, max_calls))
            folder = next((it.fields["cwd"] for it in events if it.fields.get("cwd")), "")
            if folder and _apply_edits(clone, base, folder, events):
                yield Session(name, base, folder, events)


def _read(clone: Path, commit: str, path: str) -> str | None:
    try:
        return git(clone, "cat-file", "blob", f"{commit}:{path}").decode(errors="replace")
    except CalledProcessError:
        return None


def _events(lines: list[str], max_calls: int) -> Iterator[Event]:
    """Yield the main agent's hooks. A call is given by the hook after it."""
    calls: dict[str, Record] = {}
    unsent: list[str] = []
    reply = ""
    for line in lines:
        entry = record(parse_json(line))
        unsent += [line] if entry.get("type") == "attachment" else []
        if entry.get("type") not in ("user", "assistant") or entry.get("isSidechain") or max_calls <= 0:
            continue
        content, found = record(entry.get("message")).get("content"), []
        parts, blocks = texts(content), records(content)
        if entry["type"] == "assistant":
            started = {it["id"]: it for it in blocks if it.get("type") == "tool_use"}
            calls, reply = calls | started, "" if started else "\n".join(parts) or reply
        elif is_summary(parts):
            found.append(Event("SessionStart", {"source": "compact"}))
        elif is_interruption(parts):
            reply = ""
        elif not entry.get("isMeta") and "toolUseResult" not in entry and (prompt := extract_prompt(parts)):
            found += [Event("Stop", {"last_assistant_message": reply})] if reply else []
            found, reply = [*found, Event("UserPromptSubmit", {"prompt": prompt})], ""
        ended = [_call(calls.pop(it["tool_use_id"]), it, entry) for it in blocks if it.get("tool_use_id") in calls]
        max_calls -= len(ended)
        for event in found:  # A client writes a prompt to its transcript after the hook, and a result before it.
            event.lines, unsent = unsent, []
        unsent.append(line)
        for event in ended:
            event.lines, unsent = unsent, []
        yield from (*found, *ended)
    yield Event("Stop", {"last_assistant_message": reply}, unsent)


def _call(use: Record, result: Record, entry: Record) -> Event:
    fields = {"tool_name": use["name"], "tool_input": use["input"], "tool_use_id": use["id"], "cwd": entry.get("cwd")}
    text = result_text(result.get("content"))
    if not result.get("is_error"):
        return Event("PostToolUse", fields | {"tool_response": entry.get("toolUseResult") or text})
    if text.startswith(("<tool_use_error>", "The user doesn't want")):
        return Event("PostToolBatch", fields | {"tool_calls": [fields | {"tool_response": text}]})
    return Event("PostToolUseFailure", fields | {"error": text})


def _apply_edits(clone: Path, base: str, folder: str, events: list[Event]) -> bool:
    """Fill in the text around each edit. Return False if over a tenth show a change that the transcript lacks."""
    files: dict[str, str] = {}
    edits = unseen = 0
    for event in events:
        given, response = record(event.fields.get("tool_input")), record(event.fields.get("tool_response"))
        path = posixpath.relpath(string(given.get("file_path")) or "/", folder)
        is_edit = event.hook == "PostToolUse" and event.fields["tool_name"] in ("Edit", "MultiEdit", "Write")
        if not is_edit or path.split("/")[0] in ("..", ".git"):
            continue
        before = response.get("originalFile")
        if (not isinstance(before, str) or "REDACTED" in before) and response.get("type") != "create":
            before = files[path] if path in files else _read(clone, base, path)
        after = _edited(before or "", given)
        edits += 1
        unseen += after is None or (path in files and files[path].split() != (before or "").split())
        if after is not None:
            event.path, event.before, event.after, files[path] = path, before, after, after
    return unseen * 10 <= edits


def _edited(text: str, given: dict[str, Any]) -> str | None:
    if "content" in given:
        return string(given["content"])
    for edit in given.get("edits", [given]):
        if edit["old_string"] not in text:
            return None
        text = text.replace(edit["old_string"], edit["new_string"], -1 if edit.get("replace_all") else 1)
    return text
