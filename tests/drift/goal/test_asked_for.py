"""Distance from what the prompts asked for, and the tree that is drawn by prompt."""

import json

import pytest

from tests.hooked import Agent, hint_text, rows

LOANS = "def due_day(start):\n    return start + 14\n"
FINE = {"loans.py": LOANS + "\n\ndef overdue_fine(days):\n    return min(days * 25, 900)\n"}
THEME = {"web/dark.css": ".dark-theme {\n  background: black;\n}\n"}
TOGGLE = {"web/theme.js": "export function toggleTheme(page) {\n  page.classList.toggle('dark-theme');\n}\n"}
ASK = "Charge an overdue fine on loans"


@pytest.fixture
def agent(project):
    project.write({"loans.py": LOANS})
    return Agent(project)


def verdicts(project):
    """Return each agent step's `off_goal`, or None where there is no verdict."""
    steps = project.json("drift", "tree", "--all")["steps"]
    return [None if it["distance"] is None else it["off_goal"] for it in steps if it["prompt"]]


def reasons(project):
    return [it["reasons"][0] for it in project.json("drift", "tree", "--all")["steps"] if it["prompt"]]


def call(agent, tool, given, response):
    started, _ = agent.begin(given, tool)
    agent.hook("PostToolUse", **started, tool_response=response)


def fine_and_detour(agent):
    agent.edit(FINE)
    agent.edit(THEME)


def test_each_prompt_is_the_goal_of_its_own_steps(agent, project):
    agent.prompt("Add a dark theme").edit(THEME)
    agent.stop()
    agent.prompt(ASK).edit(FINE)
    agent.edit({"ci/cache.yml": "restore_keys: wheels\n"})
    agent.edit(TOGGLE)
    assert verdicts(project) == [False, False, True, False]
    assert reasons(project)[1:3] == ["asked for in prompt 2", "nothing asked for this"]


@pytest.mark.parametrize("has_stop", [True, False])
def test_yes_agrees_to_the_agents_proposal(agent, project, has_stop):
    agent.prompt("Anything missing?")
    proposal = agent.say("Some thoughts. " * 400 * has_stop + "Shall I add an overdue fine to loans.py?")
    if has_stop:
        agent.stop(proposal)
    fine_and_detour(agent.prompt("yes please"))
    assert verdicts(project) == [False, True]
    assert "the reply before prompt 2" in reasons(project)[0]


def test_no_refuses_the_proposal(agent, project):
    agent.prompt("Anything missing?").stop("Shall I add a dark theme?")
    fine_and_detour(agent.prompt("No, charge an overdue fine in loans.py"))
    assert verdicts(project) == [False, True]


@pytest.mark.parametrize(
    ("prompt", "tool", "given", "response", "place"),
    [
        ("Plan something", "ExitPlanMode", {"plan": ASK}, "approved", "the approved plan"),
        ("Ask me", "AskUserQuestion", {"questions": []}, {"answers": {"What?": ASK}}, "your message"),
        ("See @docs/spec.md", "Read", {"file_path": "/shop/docs/spec.md"}, ASK, "spec.md"),
        ("Handle #12", "Bash", {"command": "gh issue view 12 --comments"}, {"stdout": ASK}, "gh issue view 12"),
        ("See https://wiki.example/p", "WebFetch", {"url": "https://wiki.example/p"}, ASK, "https://wiki.example/p"),
    ],
)
def test_what_the_user_approved_or_pointed_to_is_evidence(agent, project, prompt, tool, given, response, place):
    call(agent.prompt(prompt), tool, given, response)
    fine_and_detour(agent)
    assert (verdicts(project), reasons(project)[0]) == ([False, True], f"described in {place}")
    assert "overdue" not in str(rows(project, "SELECT * FROM evidence"))


def test_the_text_of_a_slash_command_is_evidence(agent, project):
    agent.prompt("/chore")
    lines = [
        {"message": {"content": "<command-message>chore</command-message>"}},
        {"isMeta": True, "message": {"content": ASK}},
    ]
    agent.transcript.write_text("".join(json.dumps({"type": "user", **it}) + "\n" for it in lines))
    fine_and_detour(agent)
    assert verdicts(project) == [False, True]


def test_a_plan_that_was_refused_with_a_reason_is_evidence(agent, project):
    plan, _ = agent.prompt("Review it").begin({"plan": ASK}, "ExitPlanMode")
    refusal = "The user doesn't want to proceed. To tell you how to proceed, the user said:\nDo it in order"
    agent.hook("PostToolBatch", tool_calls=[plan | {"tool_response": refusal}])
    result = {"type": "tool_result", "tool_use_id": plan["tool_use_id"], "content": refusal, "is_error": True}
    agent.transcript.write_text(json.dumps({"type": "user", "message": {"content": [result]}}) + "\n")
    fine_and_detour(agent)
    assert (verdicts(project), reasons(project)[0]) == ([False, True], "described in the proposed plan")


def test_a_message_during_the_run_is_evidence(agent, project):
    agent.prompt(ASK).edit(FINE)
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "Also add a dark theme"}
    agent.transcript.write_text(json.dumps({"type": "attachment", "attachment": queued}) + "\n")
    agent.edit(THEME)
    assert (verdicts(project), reasons(project)[1]) == ([False, False], "described in your message")


def test_the_end_of_a_long_prompt_counts(agent, project):
    fine_and_detour(agent.prompt("Some history. " * 300 + "So add overdue_fine to loans.py."))
    assert verdicts(project) == [False, True]


def test_what_the_agent_reads_or_says_by_itself_is_no_evidence(agent, project):
    call(agent.prompt(ASK), "Read", {"file_path": "IDEAS.md"}, "A dark theme in web/dark.css")
    agent.say("I will also add a dark theme in web/dark.css.")
    fine_and_detour(agent)
    agent.run("pytest", "FAILED web/dark.css dark-theme background", status=1)
    agent.edit({"web/dark.css": ".dark-theme {}\n"})
    agent.stop("I added a dark theme in web/dark.css.")
    assert verdicts(project) == [False, True, True]


def test_a_file_that_a_failing_check_names_is_on_goal(agent, project):
    agent.prompt(ASK).edit(FINE)
    agent.run("cd . && pytest -q 2>&1 | tail", "web/dark.css:1: error\n1 failed in 0.1s", status=1)
    agent.edit(THEME)
    assert (verdicts(project), reasons(project)[1]) == ([False, False], "after `pytest -q` failed")


def test_there_is_no_verdict_where_nothing_matches(agent, project):
    fine_and_detour(agent.prompt("Do whatever seems best"))
    assert verdicts(project) == [None, None]
    assert "No verdict: 2 steps" in project.text("drift", "tree")


def test_a_file_that_the_prompt_rules_out_is_not_asked_for(agent, project):
    fine_and_detour(agent.prompt(f"{ASK}. Don't touch web/dark.css or the dark theme."))
    assert verdicts(project) == [False, True]


def test_a_helper_and_a_test_follow_the_work_that_needs_them(project):
    project.step({"loans.py": LOANS}, "--request", ASK)
    project.step({"money.py": "def clamp(value, top):\n    return min(value, top)\n"})
    project.step({"loans.py": FINE["loans.py"].replace("min", "clamp")})
    project.step({"tests/test_money.py": "def test_top():\n    assert clamp(3, 2) == 2\n"})
    project.step(THEME)
    assert verdicts(project) == [False, False, False, True]
    assert reasons(project)[0] == "loans.py uses clamp"


def test_lock_files_and_formatting_follow_the_step_before(agent, project):
    project.write({"old.py": "x = 'a'\n"})
    agent.prompt(ASK).edit(FINE)
    agent.run("ruff format .", files={"old.py": 'x = "a"\n'})
    agent.edit(THEME)
    agent.edit({"package-lock.json": "{}\n"})
    assert verdicts(project) == [False, False, True, True]
    assert [it["steps"] for it in project.json("drift", "tree")["branches"]] == [[4, 5]]


def test_with_a_written_goal_only_work_far_from_both_is_off_goal(agent, project):
    project.write({"GOAL.md": f"{ASK}\nScope: loans.py\n"})
    agent.prompt("Add a dark theme in web/dark.css").edit(THEME)
    agent.edit(FINE)
    agent.edit({"ci/cache.yml": "restore_keys: wheels\n"})
    assert verdicts(project) == [False, False, True]
    assert [it["path"] for it in project.findings("out-of-scope")] == ["ci/cache.yml"]


def test_a_prompt_sets_no_scope(agent, project):
    agent.prompt(f"{ASK}\n\n**Files**: `test_loans.py`\n").edit(FINE)
    assert (verdicts(project), project.findings("out-of-scope")) == ([False], [])


def test_after_compaction_the_agent_gets_the_goal_and_the_latest_request_that_says_something(agent, project):
    project.write({"GOAL.md": "Run a library\n"})
    for prompt in ("Add a dark theme", ASK, "ok, go ahead"):
        agent.prompt(prompt).stop()
    told = hint_text(agent.hook("SessionStart", source="compact"))
    assert "Run a library" in told and ASK in told and "dark theme" not in told


def test_a_long_session_fits_two_screens_and_undo_takes_the_branch_that_is_shown(project):
    project.step({"loans.py": LOANS})
    for prompt in range(1, 5):
        project.step(None, "--request", f"Extend the ledger tables, part {prompt}")
        for n in range(12):
            project.step({f"ledger/table_{prompt}_{n}.py": f"ledger_table = {n}\n"})
            if prompt == 3 and n in (2, 5):
                project.step(THEME if n == 2 else TOGGLE)
    lines = project.text("drift", "tree").splitlines()
    assert len(lines) < 30 and max(map(len, lines)) <= 80
    assert [line.split()[1] for line in lines if line.startswith("●")] == ["1", "2", "3", "4"]
    (detour,) = [line for line in lines if "○" in line]
    assert detour.split()[2] == "29,33" and "web/theme.js" in detour
    assert project.json("undo", "--detour", 33)["undone"] == [29, 33]
