"""The extension in Node, against a stand-in for driftctl. tests/clients runs it in Pi."""

import json
import shutil
import sys

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")

HOST = """
import extension from "./extension.mjs";
const handlers = {}, seen = [];
const on = (name, handler) => (handlers[name] = handler);
extension({ on, sendMessage: (it) => seen.push(it.content), registerCommand() {} });
const ctx = {
  cwd: ".", hasUI: true, isIdle: () => false, abort: () => seen.push("abort"),
  ui: { notify: (text) => seen.push(text), confirm: async () => process.argv[3] === "yes" },
  sessionManager: { getSessionId: () => "s", getSessionFile: () => undefined },
};
for (const event of JSON.parse(process.argv[2])) {
  const result = await handlers[event.type](event, ctx);
  if (result) seen.push(result);
}
console.log(JSON.stringify(seen));
"""
CALL = {"type": "tool_call", "toolName": "bash", "input": {"command": "ls"}}


def play(project, script, events, answer="no"):
    """What Pi is told, where driftctl is the given shell script."""
    program = project.base / "python"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    project.ctl("hooks", "install", "--agent", "pi", prepare=lambda: setattr(sys, "executable", str(program)))
    project.write({"extension.mjs": project.read(".pi/extensions/driftctl.js"), "host.mjs": HOST})
    return json.loads(project.run("node", "host.mjs", json.dumps(events), answer).stdout)


def replying(**verdict):
    return f"echo '{json.dumps(verdict)}'"


@pytest.mark.parametrize("script", ["echo '{broken'", "echo null", "kill -9 $$"])
def test_an_error_lets_the_call_through(project, script):
    assert play(project, script, [CALL, {"type": "message_update"}]) == []


def test_a_driftctl_that_cannot_run_is_named_once(project):
    [warning] = play(project, "exit 1", [CALL, CALL])
    assert "could not run" in warning


def test_the_user_decides_a_call_that_driftctl_asks_about(project):
    script = replying(action="ask", reason="Again?")
    assert play(project, script, [CALL], "yes") == []
    assert play(project, script, [CALL], "no") == [{"block": True, "reason": "Again?"}]


def test_reasoning_is_sent_whole_in_few_processes(project):
    deltas = [{"type": "thinking_delta", "delta": f"line {number}\n"} for number in range(500)]
    stream = [{"type": "thinking_start"}, *deltas, {"type": "thinking_end"}]
    play(project, "cat >>sent; echo >>sent", [{"type": "message_update", "assistantMessageEvent": it} for it in stream])
    first, last = (json.loads(line)["event"] for line in project.read("sent").splitlines())
    assert not first["final"]
    assert last == {"text": "".join(it["delta"] for it in deltas), "final": True}
