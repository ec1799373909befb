"""The opencode plugin in Node, with a stand-in for opencode. tests/clients runs it in opencode itself."""

import json
import shutil
import sys

import pytest

from tests.hooked import rows

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")

HOST = """
import { Driftctl } from "./plugin.mjs";
const toasts = [], sessionID = "s";
const session = { get: async () => ({ data: { time: { created: Date.now() } } }) };
const tui = { showToast: async ({ body }) => toasts.push(body.message) };
const hooks = await Driftctl({ client: { session, tui }, directory: process.env.PROJECT });
const emit = (type, properties) => void hooks.event({ event: { type, properties: { sessionID, ...properties } } });
const parts = [{ id: "p", type: "text", text: '"Run the \\\\"fast\\\\" tests"' }];
await hooks["chat.message"]({ sessionID }, { message: { id: "m" }, parts });
const call = { sessionID, tool: "bash", callID: "1", args: { command: "pytest" } };
const result = { output: "1 failed", metadata: { exit: 1 } };
await hooks["tool.execute.before"](call, call);
await hooks["tool.execute.after"](call, result);
const tokens = { input: 100, output: 20, reasoning: 3, cache: { read: 4000, write: 0 } };
emit("message.part.updated", { part: { type: "step-finish", id: "f", tokens, cost: 0.25 } });
emit("session.idle");
await hooks.dispose();
console.log(JSON.stringify([result.output, ...toasts]));
"""


def play(project, python=sys.executable):
    """Play a short session, and return the call's output and the messages that the user sees."""
    project.ctl("hooks", "install", "--agent", "opencode", prepare=lambda: setattr(sys, "executable", str(python)))
    plugin = project.read(".opencode/plugins/driftctl.js")
    project.write({project.base / "plugin.mjs": plugin, project.base / "host.mjs": HOST})
    return json.loads(project.run("node", project.base / "host.mjs", env={"PROJECT": str(project.root)}).stdout)


def test_a_session_is_recorded_in_order_with_its_cost(project):
    play(project)
    assert [it["text"] for it in project.json("prompts")["prompts"]] == ['Run the "fast" tests']
    status = project.json("status")
    assert (status["tokens"], status["cost_usd"], bool(status["failing"])) == (4123, 0.25, True)
    assert rows(project, "SELECT calls, ending FROM runs") == [(1, "finished")]


@pytest.mark.parametrize(("script", "warnings"), [("echo '{broken'", 0), ("echo null", 0), ("exit 1", 1)])
def test_an_error_lets_the_call_through(project, script, warnings):
    (program := project.base / "python").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    output, *toasts = play(project, program)
    assert (output, len(toasts)) == ("1 failed", warnings)
