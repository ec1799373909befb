"""Learning a limit from files and from recorded runs, and the messages about it."""

import json

import pytest

from tests.hooked import Agent


def runs_file(project, lengths, name="runs.jsonl", **fields):
    runs = [{"success": True, "calls": [{"tool": "read", "tokens": 10}] * n, **fields} for n in lengths]
    (path := project.base / name).write_text("".join(json.dumps(it) + "\n" for it in runs))
    return path


def work(agent, calls, *, finish=True):
    agent.prompt(f"Look at {calls} files")
    for number in range(calls):
        agent.run(f"cat file{number}", f"text {number}")
    if finish:
        agent.stop()


def limits(project):
    return {it["client"]: it["limit"] for it in project.json("guard")["brake"]["limits"]}


@pytest.mark.parametrize(
    ("count", "options", "limit", "needed"),
    [
        (18, [], None, 1),
        (59, [], 57, 0),
        (100, ["--alpha", "0.1"], 91, 0),
        (40, ["--confidence", "0.9"], None, 5),
        (19, ["--measure", "tokens"], 190, 0),
    ],
)
def test_a_limit_is_learned_from_files_where_there_is_no_store(project, count, options, limit, needed):
    result = project.json("guard", "calibrate", runs_file(project, range(1, count + 1)), *options)
    assert (result["limit"], result["needed"], result["runs"]) == (limit, needed, count)
    assert limits(project) == ({None: limit} if limit else {})
    assert (project.base / "stores").exists() == bool(limit)


def test_it_prints_the_guarantee_its_condition_and_what_was_left_out(project):
    good, failed = runs_file(project, range(1, 21)), runs_file(project, [99], "failed.jsonl", success=False)
    output = project.text("guard", "calibrate", good, good, failed, runs_file(project, [1, 2], "t.jsonl", task="t"))
    assert "is 20 calls, learnt from 21 good runs" in output and "1 labelled as failed; 1 of a task" in output
    assert "at most 5% of good runs on average, if your tasks" in output and "needs 24 more" in output


def test_too_few_runs_keep_the_earlier_limit_and_say_so(project):
    assert "no limit meanwhile" in project.text("guard", "calibrate")
    project.ctl("config", "set", "guard.budget", "120")
    assert "a budget of 120 calls holds" in project.text("guard", "calibrate")
    project.ctl("guard", "calibrate", runs_file(project, range(1, 20)))
    few = runs_file(project, [1, 2])
    assert "still holds: 19 calls" in project.text("guard", "calibrate", few)
    result = project.json("guard", "calibrate", few)
    assert (result["limit"], result["holds"]["limit"]) == (None, 19)
    assert "Still holds: a budget of 120 calls" in project.text("guard", "calibrate", "--clear")
    assert limits(project) == {}


def test_each_client_learns_from_its_own_finished_runs(project):
    claude, codex = Agent(project), Agent(project, "two", "codex")
    work(claude, 4, finish=False)
    work(claude, 2)
    work(claude, 0)
    work(Agent(project, agent_id="a1"), 3)
    work(codex, 1)
    project.ctl("guard", "calibrate", runs_file(project, [7]), "--alpha", "0.5")
    result = project.json("guard", "calibrate", "--alpha", "0.5")
    assert result["clients"][1]["left_out"] == {"subagent": 1, "no_calls": 1, "unfinished": 1}
    assert limits(project) == {None: 7, "claude-code": 2, "codex": 1}
    project.ctl("guard", "calibrate", "--clear", "--client", "codex")
    assert limits(project) == {None: 7, "claude-code": 2}


def test_a_stopped_run_counts_as_the_longest_until_it_is_excluded(project):
    agent = Agent(project)
    for calls in (1, 2, 3):
        work(agent, calls)

    def learned_limit():
        return project.json("guard", "calibrate", "--alpha", "0.5")["limit"]

    assert learned_limit() == 2
    work(agent, 3, finish=False)
    work(agent, 0)
    assert learned_limit() == 3
    assert project.json("guard", "feedback", "last", "--mistaken")["run"]["id"] == "4"
    assert learned_limit() == 3
    assert "4 watched, 1 stopped, 1 mistaken" in project.text("status")
    project.ctl("guard", "feedback", "4", "--exclude")
    assert learned_limit() == 2
    project.ctl("guard", "feedback", "last", "--clear")
    assert learned_limit() == 3
    assert "was not stopped" in project.error("guard", "feedback", "1", "--mistaken")
    assert "no run 99" in project.error("guard", "feedback", "99", "--exclude")


def test_bad_input_changes_nothing(project):
    good = runs_file(project, range(1, 20))
    assert "alpha must be" in project.error("guard", "calibrate", good, "--alpha", "nan", status=2)
    assert "confidence must be" in project.error("guard", "calibrate", "--confidence", "90", status=2)
    assert "gone.jsonl" in project.error("guard", "calibrate", good, "gone.jsonl")
    assert "one of" in project.error("guard", "feedback", "last", status=2)
    assert "No run" in project.error("guard", "feedback", "last", "--exclude")
    assert limits(project) == {}
