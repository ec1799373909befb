"""Transcripts for tests: fixtures that the real clients wrote against a scripted model, and builders for lines."""

import json
from pathlib import Path

from driftctl.transcripts.read_runs import read_runs

FIXTURES = Path(__file__).parents[2] / "fixtures" / "transcripts"
CLIENTS = ("claude-code", "codex", "gemini", "pi")


def session(client):
    return FIXTURES / client / "session.jsonl"


def jsonl(*lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def read(folder, *lines):
    (folder / "made.jsonl").write_text(jsonl(*lines))
    return list(read_runs(folder / "made.jsonl"))


def user(content, **extra):
    return {"type": "user", "message": {"role": "user", "content": content}} | extra


def reply(name, content, *, output=1, model="claude-sonnet-4-5", **extra):
    usage = {"input_tokens": 10, "output_tokens": output}
    return {"type": "assistant", "message": {"id": name, "model": model, "content": content, "usage": usage}} | extra


def use(name, command="ls"):
    return [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": command}}]


def result(name, text="ok", is_error=False):
    return [{"type": "tool_result", "tool_use_id": name, "content": text, "is_error": is_error}]
