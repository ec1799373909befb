"""Default views read only a part of a long history. The limits are lowered here, so that a short one counts as long."""

import random

import pytest

from driftctl.drift import findings, scope_findings, tree
from driftctl.storage.journal.journal import open_journal
from driftctl.views.terminal import Terminal
from tests.hooked import Agent
from tests.samples import PARSE_RATE


@pytest.fixture
def on_terminal(monkeypatch):
    start = Terminal.__init__

    def init(self):
        start(self)
        self.is_interactive = True

    return lambda: monkeypatch.setattr(Terminal, "__init__", init)


def test_findings_that_are_only_counted_give_the_same_totals(project, monkeypatch):
    monkeypatch.setattr(findings, "_MAX_SHOWN", 2)
    project.step({f"{n}.txt": "1\n" for n in range(8)})
    for n, names in enumerate(["0", "12", "3", "4", "5", "6", "7"]):
        for text in ("2\n", "1\n"):
            project.step({f"{it}.txt": text for it in names}, "--cost", n + 1, "--task", f"task {n}")
    project.ctl("drift", "dismiss", project.findings()[-1]["id"])
    brief, count = project.text("drift"), project.json("status")["open_findings"]

    summarize = findings.summarize_drift
    monkeypatch.setattr(findings, "summarize_drift", lambda project, **_: summarize(project))
    assert brief == project.text("drift")
    assert "5 more are not shown" in brief and "earlier sessions" in brief
    assert count == project.json("drift")["open"] == 7


def test_cached_out_of_scope_paths_follow_new_steps_and_a_new_goal(project, monkeypatch):
    def flagged():
        return [(it["step"], it["path"]) for it in project.findings("out-of-scope")]

    monkeypatch.setattr(scope_findings, "_MAX_UNCACHED_STEPS", 0)
    project.step({"a/x.py": "x = 1\n", "b/y.py": "y = 1\n"})
    project.step({"a/x.py": "x = 2\n", "b/y.py": "y = 2\n"})
    assert flagged() == []
    project.ctl("goal", "set", "Raise it\n\nScope: a/")
    assert flagged() == [(2, "b/y.py")]
    project.ctl("goal", "set", "Raise it\n\nScope: b/")
    assert flagged() == [(2, "a/x.py")]
    project.step({"c/z.py": "z = 1\n"})
    assert (3, "c/z.py") in flagged()
    project.step({"c/z.py": None})
    assert (3, "c/z.py") not in flagged()


def test_a_terminal_shows_the_end_of_a_long_tree_and_a_pipe_all_of_it(project, monkeypatch, on_terminal):
    monkeypatch.setattr(tree, "_BRIEF_STEPS", 3)
    monkeypatch.setattr(tree, "_BRIEF_CONTEXT", 1)
    project.step({"rates.py": PARSE_RATE})
    project.ctl("goal", "set", "Parse the rate")
    for n in range(5):
        project.step({"rates.py": PARSE_RATE + "".join(f"parse_rate_{it} = 1\n" for it in range(n + 1))})
    project.step({"zoo/zebra.py": "def feed_zebra(hay):\n    return hay\n"})
    piped = project.text("drift", "tree")
    on_terminal()
    shown = project.text("drift", "tree")

    assert "earlier step" not in piped and "undo --detour 7" in piped
    assert "4 earlier steps, not counted below" in shown and "driftctl undo 7\n" in shown
    assert [line.split()[1] for line in shown.splitlines() if line[0] in "●├"] == ["5", "6", "7"]
    assert project.text("drift", "tree", "--all") == piped
    assert len(project.json("drift", "tree")["steps"]) == 7


def test_steps_have_the_same_prompts_together_as_one_by_one(project):
    rng, agents = random.Random(3), [Agent(project, "one"), Agent(project, "two")]
    project.step({"a.txt": "0\n"})
    for n in range(24):
        agent, action = rng.choice(agents), rng.randrange(4)
        if action == 0:
            agent.prompt(f"Request {n}")
        elif action == 1:
            project.step({"a.txt": f"{n}\n"}, *rng.choice([[], ["--request", "More"]]))
        else:
            call = {"tool_name": "Bash", "tool_input": {"command": f"make {n}"}, "tool_use_id": str(n)}
            agent.hook("PreToolUse", **call)
            for text in ("a", "b"):
                project.step({"b.txt": f"{n}{text}\n"})
            agent.hook("PostToolUse", **call, tool_response={"stdout": ""})
    steps = [(it["step"], it["session"], 0.0) for it in project.json("log")["steps"]]

    with open_journal(project.store) as journal:
        alone = {step: prompt for it in steps for step, prompt in journal.prompts.owners([it]).items()}
        assert journal.prompts.owners(steps) == alone and len(set(alone.values())) > 2
