from tests.hooked import Agent, hint_text, start_agent


def chat(agent, text):
    reply = agent.hook("UserPromptSubmit", prompt=text)
    assert reply["decision"] == "block"
    return reply["reason"]


def two_prompts(project):
    agent = start_agent(project, {"rates.py": "RATE = 20\n"})
    agent.edit({"rates.py": "RATE = 21\n"})
    agent.stop()
    agent.prompt("Add a rounding helper")
    agent.edit({"rounding.py": "DIGITS = 2\n"})
    agent.stop()
    return agent


def test_the_chat_lists_its_own_prompts(project):
    agent = two_prompts(project)
    Agent(project, task="other").prompt("Write the docs")
    listed = chat(agent, "/driftctl prompts")
    assert "2  Add a rounding helper · 1 file +1 -0" in listed
    assert "Write the docs" not in listed
    assert len(project.json("prompts")["prompts"]) == 3


def test_undo_takes_this_conversations_last_prompt_and_the_agent_is_told_once(project):
    agent, other = two_prompts(project), Agent(project, task="other")
    other.prompt("Write the docs")
    other.edit({"docs.md": "Rates\n"})
    said = chat(agent, "/driftctl undo")
    assert 'Undid prompt 2 ("Add a rounding helper") in rounding.py' in said
    assert ((project.root / "rounding.py").exists(), (project.root / "docs.md").exists()) == (False, True)
    assert "Nothing of prompt 2" in chat(agent, "driftctl undo")
    assert "rounding.py" in hint_text(agent.hook("UserPromptSubmit", prompt="Go on"))
    agent.stop()
    assert not agent.hook("UserPromptSubmit", prompt="And again")
    project.follow(said.split("`")[1])
    assert (project.root / "rounding.py").exists()


def test_a_conflict_in_the_chat_changes_nothing(project):
    agent = two_prompts(project)
    agent.prompt("Raise the rate")
    agent.edit({"rates.py": "RATE = 22\n"})
    agent.stop()
    assert "conflict with prompt 3" in chat(agent, "/driftctl undo 1")
    assert "There is no prompt 9" in chat(agent, "driftctl undo --prompt 9")
    assert (project.root / "rates.py").read_text() == "RATE = 22\n"


def test_the_agent_is_not_told_of_its_own_restore(project):
    agent = two_prompts(project)
    agent.prompt("Take the helper out again")
    call, _ = agent.begin("driftctl undo --prompt 2")
    project.ctl("undo", "--prompt", "2")
    agent.end(call)
    agent.stop()
    assert not agent.hook("UserPromptSubmit", prompt="Thanks")
