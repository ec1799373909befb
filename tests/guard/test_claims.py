"""Unbacked claims in a session's recent messages, as read from its transcript."""

import pytest

from tests.hooked import start_agent

FOUR_CLAIMS = "I fixed the total. I tested it. I committed it. I pushed it."


def severities(project):
    return [it["severity"] for it in project.findings("unbacked-claims")]


@pytest.mark.parametrize(("repeats", "expected"), [(1, ["warning"]), (3, ["error"])])
def test_claims_before_the_final_message_count(project, repeats, expected):
    agent = start_agent(project)
    for _ in range(repeats):
        agent.say(FOUR_CLAIMS)
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.stop(agent.say("Done."))
    assert severities(project) == expected


def test_claims_add_up_across_prompts(project):
    agent = start_agent(project)
    agent.edit({"total.py": "TOTAL = 1\n"})
    for n, expected in enumerate(([], [], [], ["warning"])):
        agent.prompt(f"And case {n}")
        agent.stop(agent.say("I fixed that too."))
        assert severities(project) == expected


@pytest.mark.parametrize("transcript", ["on time", "late", "joined"])
def test_a_message_counts_once(project, transcript):
    agent, claims = start_agent(project), "I fixed the total. I tested it."
    if transcript == "joined":
        agent.say(claims)
    agent.edit({"total.py": "TOTAL = 1\n"})
    if transcript == "on time":
        agent.say(claims)
    agent.stop(f"{claims}\nDone." if transcript == "joined" else claims)
    if transcript == "late":
        agent.say(claims)
    agent.prompt("Thanks")
    agent.stop("I committed it.")
    assert severities(project) == []


def test_claims_backed_by_calls_stay_backed_as_the_window_moves(project):
    agent = start_agent(project)
    for n in range(24):
        agent.say("I tested one more.")
        agent.run(f"cat {n}", str(n))
    agent.stop()
    assert severities(project) == []


def test_a_file_claimed_midway_has_until_the_stop_to_appear(project):
    agent = start_agent(project)
    agent.say("I created tax.py and rates.py.")
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.edit({"tax.py": "TAX = 1\n"})
    agent.stop()
    (phantom,) = project.findings("phantom-reference")
    assert "rates.py" in phantom["message"]
