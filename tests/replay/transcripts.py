"""Builders for the transcripts of past sessions."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

START = datetime(2040, 1, 1, 10, tzinfo=UTC)


class Transcript:
    def __init__(self, folder, name="session", start=START):
        self.folder, self.name, self.time, self.lines = folder, name, start, []

    def wait(self, **duration):
        self.time += timedelta(**duration)
        return self

    def _add(self, line):
        self.wait(seconds=1).lines.append({"timestamp": self.time.isoformat()} | line)
        return self

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (file := folder / f"{self.name}.jsonl").write_text("".join(json.dumps(it) + "\n" for it in self.lines))
        return file


class Claude(Transcript):
    def __init__(self, folder, name="session", start=START, **common):
        super().__init__(folder, name, start)
        self.common = {"sessionId": name, "cwd": str(folder), "gitBranch": "main"} | common

    def _message(self, role, content, more=None, **extra):
        message = {"role": role, "content": content} | (more or {})
        return self._add(self.common | {"type": role, "uuid": str(uuid4()), "message": message} | extra)

    def prompt(self, text):
        return self._message("user", text)

    def says(self, content):
        usage = {"input_tokens": 1000, "output_tokens": 100}
        return self._message("assistant", content, {"id": str(uuid4()), "model": "claude-sonnet-4-5", "usage": usage})

    def call(self, tool, given, report=None, text="ok", is_error=False):
        self.says([{"type": "tool_use", "id": (name := str(uuid4())), "name": tool, "input": given}])
        result = {"type": "tool_result", "tool_use_id": name, "content": text, "is_error": is_error}
        return self._message("user", [result], toolUseResult=report)

    def write(self, path, content, before=None):
        report = {"type": "create" if before is None else "update", "originalFile": before}
        return self.call("Write", {"file_path": f"{self.folder}/{path}", "content": content}, report)

    def edit(self, path, old, new, before=None, *, error=None, **more):
        given = {"file_path": f"{self.folder}/{path}", "old_string": old, "new_string": new} | more
        return self.call("Edit", given, {"originalFile": before}, error or "ok", bool(error))

    def read(self, path, content):
        lines = content.count("\n") + 1
        file = {"content": content, "startLine": 1, "numLines": lines, "totalLines": lines}
        return self.call("Read", {"file_path": f"{self.folder}/{path}"}, {"type": "text", "file": file})

    def shell(self, command, output="", status=0):
        text = f"Exit code {status}\n{output}" if status else output
        return self.call("Bash", {"command": command}, {"stdout": output}, text, bool(status))


class Codex(Transcript):
    def __init__(self, folder, name="rollout-1", start=START, commit=""):
        super().__init__(folder, name, start)
        self._add({"type": "session_meta", "payload": {"id": name, "cwd": str(folder), "git": {"commit_hash": commit}}})

    def _item(self, **payload):
        return self._add({"type": "response_item", "payload": payload})

    def prompt(self, text):
        return self._item(type="message", role="user", content=[{"type": "input_text", "text": text}])

    def patch(self, body, output="Exit code: 0\nOutput:\nSuccess."):
        text = f"*** Begin Patch\n{body}*** End Patch\n"
        self._item(type="custom_tool_call", name="apply_patch", call_id=(name := str(uuid4())), input=text)
        return self._item(type="custom_tool_call_output", call_id=name, output=output)

    def shell(self, command, **more):
        arguments = json.dumps({"command": command} | more)
        self._item(type="function_call", name="shell", call_id=(name := str(uuid4())), arguments=arguments)
        return self._item(type="function_call_output", call_id=name, output="Exit code: 0\nOutput:\n")


class Past:
    """A replay of transcripts, and the commands that read it."""

    def __init__(self, project, *transcripts, options=()):
        self.project, self.store = project, ("--store", project.base / "past")
        files = [it.save(project.base / "saved") if isinstance(it, Transcript) else it for it in transcripts]
        self.summary = self.json("replay", *options, "--transcript", *files)

    def json(self, *args):
        return self.project.json(*self.store, *args, env={"DRIFTCTL_DEBUG": "1"})

    def file(self, path, step="last"):
        done = self.project.ctl(*self.store, "show", "--step", step, path, status=None)
        return None if done.returncode else done.stdout.decode()

    def causes(self):
        return [it["cause"] for it in self.json("log")["steps"]]

    def prompts(self):
        return [(it["text"], it["files"]) for it in self.json("prompts")["prompts"]]
