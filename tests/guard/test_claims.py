"""Claims anywhere in a session's last messages, as its transcript has them."""

import pytest

from tests.hooked import started

FOUR = "I fixed the total. I tested it. I committed it. I pushed it."


def levels(project):
    return [it["severity"] for it in project.findings("unbacked-claims")]


@pytest.mark.parametrize(("repeats", "expected"), [(1, ["warning"]), (3, ["error"])])
def test_claims_midway_count(project, repeats, expected):
    agent = started(project)
    for _ in range(repeats):
        agent.say(FOUR)
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.stop(agent.say("Done."))
    assert levels(project) == expected


def test_claims_add_up_across_prompts(project):
    agent = started(project)
    agent.edit({"total.py": "TOTAL = 1\n"})
    for n, expected in enumerate(([], [], [], ["warning"])):
        agent.prompt(f"And case {n}")
        agent.stop(agent.say("I fixed that too."))
        assert levels(project) == expected


@pytest.mark.parametrize("transcript", ["on time", "late", "joined"])
def test_a_message_counts_once(project, transcript):
    agent, claims = started(project), "I fixed the total. I tested it."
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
    assert levels(project) == []


def test_calls_stay_in_the_window_with_their_messages(project):
    agent = started(project)
    for n in range(24):
        agent.say("I tested one more.")
        agent.run(f"cat {n}", str(n))
    agent.stop()
    assert levels(project) == []


def test_a_file_claimed_midway_has_until_the_stop_to_appear(project):
    agent = started(project)
    agent.say("I created tax.py and rates.py.")
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.edit({"tax.py": "TAX = 1\n"})
    agent.stop()
    (phantom,) = project.findings("phantom-reference")
    assert "rates.py" in phantom["message"]
