"""An agent that works in a sandbox, and reports to driftctl as Claude Code does. Each hook goes through `main`."""

import itertools
import json
from contextlib import closing

from driftctl.storage.database import Database

GOAL = "Fix the checkout total\n\nDone when: `pytest -q` passes\n\nNot part of the task: currencies\n"
_ids = itertools.count(1)


def send(project, client, payload, env=None, cwd="."):
    output = project.ctl("agent-event", client, stdin=json.dumps(payload).encode(), cwd=cwd, env=env).stdout
    return json.loads(output) if output else {}


def rows(project, sql):
    with closing(Database(project.store / "journal.db", durable=False)) as db:
        return db.rows(sql)


def hint_text(*replies):
    """Return the text of every hint in the replies."""
    return "".join(it.get("hookSpecificOutput", {}).get("additionalContext", "") for it in replies)


def decision(reply):
    return reply.get("hookSpecificOutput", {}).get("permissionDecision")


class Agent:
    def __init__(self, project, task="one", client="claude-code", deliveries=1, **fields):
        self.project, self.task, self.client, self.deliveries, self.fields = project, task, client, deliveries, fields
        self.env = {"CLAUDE_PROJECT_DIR": str(project.root)}
        self.transcript = project.base / f"{task}.jsonl"

    def hook(self, name, **fields):
        """Send a hook `deliveries` times, and return the first reply."""
        common = {"session_id": self.task, "transcript_path": str(self.transcript), "cwd": str(self.project.root)}
        payload = common | {"hook_event_name": name} | self.fields | fields
        self.replies = [send(self.project, self.client, payload, self.env) for _ in range(self.deliveries)]
        return self.replies[0]

    def prompt(self, text="Fix the checkout total"):
        self.hook("UserPromptSubmit", prompt=text)
        return self

    def begin(self, command, tool="Bash"):
        given = {"command": command} if isinstance(command, str) else command
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": f"call_{next(_ids)}"}
        return call, self.hook("PreToolUse", **call)

    def end(self, call, output="", status=0, **response):
        if status:
            return self.hook("PostToolUseFailure", **call, error=f"Exit code {status}\n{output}")
        return self.hook("PostToolUse", **call, tool_response={"stdout": output, "stderr": "", **response})

    def run(self, command, output="", status=0, files=None, **response):
        """Make a whole tool call. Return the refusal, or else the reply after the call."""
        call, reply = self.begin(command)
        if not decision(reply):
            self.project.write(files or {})
            reply = self.end(call, output, status, **response)
        self.hook("PostToolBatch", tool_calls=[call | {"tool_response": output}])
        return reply

    def edit(self, files):
        return self.run(f"./edit {next(_ids)}", files=files)

    def stop(self, message="Done.", **fields):
        return self.hook("Stop", last_assistant_message=message, **fields)

    def say(self, text):
        message = {"id": f"said_{next(_ids)}", "role": "assistant", "content": [{"type": "text", "text": text}]}
        with self.transcript.open("a") as file:
            file.write(json.dumps({"type": "assistant", "message": message}) + "\n")
        return text

    def spend(self, reply, output, model="own-model", path=None, **fields):
        usage = {"input_tokens": 0, "output_tokens": output}
        message = {"id": reply, "role": "assistant", "model": model, "content": [], "usage": usage}
        with (path or self.transcript).open("a") as file:
            file.write(json.dumps({"type": "assistant", "message": message} | fields) + "\n")


def start_agent(project, files=None, **options):
    project.write({"GOAL.md": GOAL, "total.py": "TOTAL = 0\n"} | (files or {}))
    return Agent(project, **options).prompt()
