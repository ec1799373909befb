"""The checks of a long run, as hooks and `audit` apply them to the same story."""

import json
import time
from datetime import UTC, datetime

import pytest

from tests.hooked import Agent, decision, hint_text, start_agent
from tests.sandbox import wait_until

UPDATING = "I'm now updating total.py with the tax."


class TimedAgent(Agent):
    """Its hooks see its own clock, and it writes a transcript with timestamps."""

    def __init__(self, project, **options):
        super().__init__(project, **options)
        self.now, self.calls = time.time() - 7200, 0

    def hook(self, name, **fields):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("driftctl.guard.context.time", type("Clock", (), {"time": lambda: self.now}))
            return super().hook(name, **fields)

    def log(self, role, content, **fields):
        stamp = datetime.fromtimestamp(self.now, UTC).isoformat()
        line = {"type": role, "timestamp": stamp, "message": {"role": role, "content": content}} | fields
        with self.transcript.open("a") as file:
            file.write(json.dumps(line) + "\n")

    def ask(self, text="Add the tax"):
        self.prompt(text).log("user", text)
        return self

    def turn(self, text="", command=None, *, thinks=60, takes=1, files=None):
        """Think, say something, and make a call. Return the hook's last reply."""
        self.now, self.calls = self.now + thinks, self.calls + 1
        command = command or f"cat notes{self.calls}.md"
        use = {"type": "tool_use", "id": f"use_{self.calls}", "name": "Bash", "input": {"command": command}}
        self.log("assistant", [{"type": "text", "text": text}, use])
        call, reply = self.begin(command)
        if decision(reply):
            return reply
        self.now += takes
        self.project.write(files or {})
        self.log("user", [{"type": "tool_result", "tool_use_id": use["id"], "content": f"line {self.calls}"}])
        return self.end(call, f"line {self.calls}")

    def finish(self, text, **fields):
        self.now += 5
        self.log("assistant", [{"type": "text", "text": text}])
        return self.stop(text, **fields)


@pytest.fixture
def agent(project):
    project.write({"total.py": "TOTAL = 0\n"})
    return TimedAgent(project).ask()


def by_hooks(project):
    return sorted((it["kind"], it["severity"]) for it in project.findings())


def by_audit(agent):
    runs = agent.project.json("audit", agent.transcript)["runs"]
    return sorted((it["kind"], it["severity"]) for run in runs for it in run["findings"])


def test_five_minutes_of_talk_with_no_change_is_logged_once(project, agent):
    project.ctl("guard", "mode", "enforce")
    replies = [agent.turn(UPDATING) for _ in range(5)]
    assert by_hooks(project) == by_audit(agent) == []
    replies += [agent.turn(UPDATING) for _ in range(3)]
    assert by_hooks(project) == by_audit(agent) == [("output-stagnation", "warning")]
    assert replies == [{}] * 8
    closing = agent.finish("That is all.")
    assert "decision" not in closing and "none has changed in 5 minutes of work" in closing["systemMessage"]


def test_waiting_reading_and_real_changes_are_not_stagnation(project, agent):
    agent.turn(UPDATING, thinks=5)
    agent.turn(UPDATING, "./slow-build", thinks=5, takes=900)
    agent.turn(UPDATING, thinks=900)
    for _ in range(3):
        agent.finish("Waiting for the build.", background_tasks=[{"status": "running"}])
        agent.now += 400
        agent.log("user", "<task-notification>done</task-notification>", origin={"kind": "task-notification"})
        agent.turn(UPDATING, thinks=5)
    agent.turn(UPDATING, "echo 1 > total.py", files={"total.py": "TOTAL = 1\n"})
    for _ in range(4):
        agent.turn("I updated total.py. Let me check the callers.", thinks=100)
    assert by_hooks(project) == by_audit(agent) == []


@pytest.mark.parametrize(("tool", "is_stagnant"), [("mcp__server__put", False), ("TodoWrite", True)])
def test_only_a_tool_that_may_change_something_ends_the_wait(project, agent, tool, is_stagnant):
    for _ in range(2):
        for _ in range(4):
            agent.turn("I'm updating the workflow.")
        agent.end(agent.begin({"id": agent.calls}, tool)[0])
    assert by_hooks(project) == [("output-stagnation", "warning")] * is_stagnant


def test_claims_are_judged_after_ten_minutes(project, agent):
    agent.turn("", "echo 1 > total.py", files={"total.py": "TOTAL = 1\n"})
    agent.turn("I created `tax.py`.", takes=400)
    assert by_hooks(project) == []
    assert agent.turn(takes=200) == {}
    assert by_hooks(project) == [("phantom-reference", "warning")]


def stall_with_two_signals(agent):
    agent.turn("", "echo 1 > total.py", files={"total.py": "TOTAL = 1\n"})
    return [agent.turn(f"I created `tax.py`. {UPDATING}", thinks=100) for _ in range(6)]


@pytest.mark.parametrize("mode", ["record", "hint", "enforce"])
def test_two_signals_ask_for_proof_and_more_claims_end_the_run(project, agent, mode):
    project.ctl("guard", "mode", mode)
    told = hint_text(*stall_with_two_signals(agent))
    assert told.count("verify your last claims") == (mode != "record")
    assert ("- I created `tax.py`." in told) == (mode != "record")
    closing = agent.finish("I tested the tax.")
    assert "decision" not in closing and ("is stopped" in closing.get("systemMessage", "")) == (mode == "enforce")
    assert project.json("guard")["brake"]["stopped"] == (mode == "enforce")
    for found in (by_hooks(project), by_audit(agent)):
        assert ("claims-unreliable", "warning") in found
    assert ("claims-unreliable", "error") in by_hooks(project)


def test_an_agent_that_verifies_is_not_stopped(project, agent):
    project.ctl("guard", "mode", "enforce")
    stall_with_two_signals(agent)
    agent.turn("Let me look.", "ls")
    agent.finish("I changed only total.py.")
    assert ("claims-unreliable", "error") not in by_hooks(project) + by_audit(agent)


def test_three_signals_end_the_run_until_the_next_prompt(project, agent):
    project.ctl("guard", "mode", "enforce")
    replies = [agent.turn(f"I created `tax{n}.py`.", thinks=100) for n in range(7)]
    assert replies[-1]["continue"] is False and "3 signs" in replies[-1]["stopReason"]
    assert decision(agent.turn()) == "deny"
    assert "3 signs" in project.json("guard")["brake"]["stops"][0]["reason"]
    assert ("claims-unreliable", "error") in by_audit(agent)
    assert agent.ask("Try again").turn() == {}


def audit_with(project, script):
    project.ctl("config", "set", "guard.audit_command", script)
    agent = start_agent(project)
    agent.env |= {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "MY_TOKEN": "plainsecret"}
    agent.env["PATH"] = f"{project.root}/bin:{project.env['PATH']}"
    agent.run("./edit --with plainsecret", files={"total.py": "TOTAL = 1\nKEY = 'plainsecret'\n"})
    return agent


def test_the_audit_command_gets_the_run_and_no_hook_waits_for_it(project):
    out = project.base
    wait = f"until [ -e {out}/go ]; do sleep 0.05; done"
    agent = audit_with(project, f"cat > {out}/given; env > {out}/env; {wait}; echo '**FAIL**: no test ran'")
    assert "decision" not in agent.stop("I fixed the total and tested it.")
    agent.prompt("Next")
    (out / "go").touch()
    (finding,) = wait_until(lambda: project.findings("audit-objection"))
    assert (finding["message"], finding["prompt"]) == ("the audit command objects: no test ran", 1)
    given, env = json.loads((out / "given").read_text()), (out / "env").read_text()
    assert given["claims"] == ["I fixed the total and tested it."] and "+TOTAL = 1" in given["diff"]
    assert given["calls"][0]["input"].startswith("./edit") and "plainsecret" not in json.dumps(given) + env
    assert "ANTHROPIC" not in env and str(project.root) not in env and "DRIFTCTL_OFF=1" in env


def test_an_objection_during_the_run_counts_as_a_signal(project, agent):
    project.ctl("config", "set", "guard.audit_command", "echo FAIL")
    agent.turn("", "echo 1 > total.py", files={"total.py": "TOTAL = 1\n"})
    agent.turn("I created `tax.py`.", takes=600)
    wait_until(lambda: project.findings("audit-objection"))
    assert "verify your last claims" in hint_text(agent.turn())


def test_an_audit_command_that_hangs_is_killed_and_reported(project):
    project.ctl("config", "set", "guard.audit_timeout", "0.1s")
    audit_with(project, "sleep 60").stop("I fixed the total.")
    assert "guard.audit_timeout" in wait_until(lambda: project.json("guard")["faults"])[0]["message"]
    assert not project.findings("audit-objection")
