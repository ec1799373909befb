"""A prompt's text, commands and closing message are redacted and bounded, and follow retention and purge."""

import time

from tests.hooked import Agent, rows
from tests.maintenance.test_purge import SECRET, WORD, files_containing

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def test_secrets_are_not_stored(project):
    project.write({"a": "0"})
    agent = Agent(project)
    agent.env["DEPLOY_PASSWORD"] = WORD
    text = f"use {TOKEN} or {WORD}"
    agent.prompt(text).run(f"./deploy '{text}'", files={"a": "1"})
    agent.run(f"grep '{text}' a")
    agent.end(agent.begin({"pattern": text}, "Grep")[0])
    agent.stop(text)

    shown = project.json("prompts", 1)["prompt"]
    texts = [shown["text"], shown["reply"], *(it["summary"] for it in shown["calls"])]
    assert [it.count("[redacted]") for it in texts] == [2] * 5
    assert files_containing(project, TOKEN) == files_containing(project, WORD) == []


def test_a_secret_that_an_older_release_stored_is_not_shown(project):
    project.write({"a": "0"})
    agent = Agent(project).prompt()
    agent.run("./deploy", files={"a": "1"})
    agent.run("pytest -q", "1 passed in 0.1s")
    for table, column in (("requests", "text"), ("calls", "input"), ("checks", "command")):
        rows(project, f"UPDATE {table} SET {column} = {column} || ' {TOKEN}'")

    for command in ("prompts", "prompts 1", "log"):
        assert TOKEN not in project.text("--json", *command.split())


def test_what_an_edit_wrote_is_not_stored_and_long_texts_are_cut(project):
    project.write({"a": "0"})
    agent, long = Agent(project), "many words " * 5000
    agent.prompt(long).end(agent.begin({"file_path": str(project.root / ".env"), "content": WORD}, "Write")[0])
    agent.run(f"grep '{long}' a")
    agent.stop(long)

    shown = project.json("prompts", 1)["prompt"]
    assert shown["calls"][0]["summary"] == ".env"
    assert files_containing(project) == []
    assert all(0 < len(it) <= 4000 for it in (shown["text"], shown["reply"], shown["calls"][1]["summary"]))
    assert shown["text"][-1] == shown["reply"][-1] == "…"


def test_purge_erases_what_quotes_the_file(project):
    project.write({"keys.py": SECRET})
    agent = Agent(project).prompt(SECRET)
    agent.run(f"grep {WORD} keys.py")
    agent.run("./write a", files={"a": "1"})
    agent.stop(f"It says:\n{SECRET}")
    project.write({"keys.py": None})
    project.ctl("store", "purge", "keys.py")

    assert files_containing(project) == []
    shown = project.json("prompts", 1)["prompt"]
    assert (shown["text"], shown["reply"], shown["files"]) == ("[purged]", "It says:", ["a"])
    assert [it["summary"] for it in shown["calls"]] == ["[purged]", "./write a"]


def test_a_pruned_prompt_keeps_its_number_and_cost_and_loses_its_words(project, monkeypatch):
    project.write({"a": "0"})
    agent = Agent(project).prompt(f"Ask for {WORD}")
    agent.run(f"./write {WORD}", files={"a": "1"})
    agent.run(f"grep {WORD} a")
    project.step({"a": "2"}, "--task", "one", "--cost", 2)
    agent.stop(f"Wrote {WORD}")
    for text in ("3", "4"):
        project.step({"a": text}, "--actor", "user")
    project.step({}, "--request", "Kept")
    project.step({"b": "1"})
    project.ctl("config", "set", "retention.steps", 1)
    next_year = time.time() + 365 * 86400
    monkeypatch.setattr(time, "time", lambda: next_year)
    assert project.json("store", "gc")["pruned_steps"]

    listed = project.json("prompts")["prompts"]
    assert [(it["prompt"], it["text"], it["cost_usd"], it["pruned"]) for it in listed] == [
        (1, "", 2, True),
        (2, "Kept", None, False),
    ]
    assert WORD not in str([rows(project, f"SELECT * FROM {it}") for it in ("requests", "calls", "runs")])
    assert "Its steps were pruned" in project.text("prompts", 1)
    for command in ("diff", "undo"):
        assert "The steps of prompt 1 were pruned" in project.error(command, "--prompt", 1)
    project.ctl("undo", "--prompt", "last")
    assert not (project.root / "b").exists()
