"""Findings under prompts: the net change, what was asked for, and one entry for one cause."""

import pytest

from tests.hooked import Agent
from tests.samples import MERGE, PARSE_RATE, WRAP

TEST = "def test_wrap():\n    assert wrap_words(['a']) == ['a']\n"
EXAMPLES = {f"examples/part_{n}.py": f"VALUE_{n} = {n}\n" for n in range(25)}


def work(project, prompt, *edits):
    project.step({}, "--request", prompt)
    for files in edits:
        project.step(files)


def open_findings(project):
    return [(it["kind"], it["severity"]) for it in project.findings()]


@pytest.mark.parametrize("prompt,alarms", [("Undo that", []), ("Add a title. Do not revert it.", ["file-reverted"])])
def test_a_revert_is_a_warning_and_a_loss_unless_it_was_asked_for(project, prompt, alarms):
    project.write({"a.py": WRAP})
    work(project, "Merge spans", {"a.py": WRAP + MERGE})
    work(project, prompt, {"a.py": WRAP})
    assert project.alarms() == alarms
    assert len(project.json("brief")["lost"]) == len(alarms) and project.findings("file-reverted", state=None)


def test_a_function_whose_removal_was_asked_for_is_not_lost(project):
    project.write({"a.py": WRAP + MERGE + PARSE_RATE})
    work(project, "Remove merge_spans", {"a.py": WRAP})
    assert [it["function"] for it in project.json("brief")["lost"]] == ["parse_rate"]


def test_an_experiment_is_a_note_and_a_scratch_file_is_nothing(project):
    project.write({"a.py": WRAP})
    work(project, "Find the bug", {"a.py": WRAP + MERGE}, {"a.py": WRAP}, {"try.py": PARSE_RATE}, {"try.py": None})
    assert open_findings(project) == [("file-reverted", "note")]


def test_undoing_three_edits_is_a_warning_until_they_are_redone(project):
    versions = [{"a.py": "".join(f"LIMIT_{it} = {it}\n" for it in range(n + 1))} for n in range(4)]
    project.write(versions[0])
    work(project, "Add limits", *versions[1:], versions[0])
    assert project.alarms() == ["file-reverted"]
    for files in versions[1:]:
        project.step(files)
    assert project.findings() == []


def test_a_revert_in_several_edits_is_one_warning(project):
    project.write({"a.py": WRAP})
    work(project, "Add two helpers", {"a.py": WRAP + MERGE}, {"a.py": WRAP + MERGE + PARSE_RATE})
    work(project, "Why is it slow?", {"a.py": WRAP + MERGE}, {"a.py": WRAP})
    assert [it["command"] for it in project.findings()] == ["driftctl restore --step 3 -- :/a.py"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_move_of_many_steps_is_no_revert(project, order):
    project.write({"a.py": WRAP})
    work(project, "Merge spans", {"a.py": WRAP + MERGE})
    edits = [{"spans.py": MERGE}, *({"notes.txt": f"note {n}\n"} for n in range(3)), {"a.py": WRAP}]
    work(project, "Is that the right place?", *edits[::order])
    assert project.findings("file-reverted") == [] and project.findings("file-reverted", state="resolved")


@pytest.mark.parametrize("prompt,alarms", [("Make a copy of a.py for tabs", []), ("Handle tabs", ["code-repeated"])])
def test_a_copy_is_a_warning_unless_it_was_asked_for(project, prompt, alarms):
    project.write({"a.py": WRAP})
    work(project, prompt, {"tabs.py": WRAP})
    assert project.alarms() == alarms


def test_work_that_the_user_rejected_is_a_warning_when_it_comes_back(project):
    project.write({"a.py": WRAP})
    work(project, "Merge spans", {"a.py": WRAP + MERGE})
    work(project, "Revert that", {"a.py": WRAP})
    work(project, "Wrap at 80", {"a.py": WRAP + MERGE})
    assert [it["step"] for it in project.findings("file-reverted")] == [4]


def test_a_function_that_is_set_aside_within_a_prompt_is_not_rewritten(project):
    project.write({"a.py": WRAP + MERGE})
    work(project, "Sort the functions", {"a.py": WRAP}, {"a.py": MERGE + WRAP})
    assert project.findings() == []


@pytest.mark.parametrize("prompt,alarms", [("Add a test for wrapping", ["test-weakened"]), ("Why is it slow?", [])])
def test_deleting_a_new_test_is_a_warning_only_if_it_was_asked_for(project, prompt, alarms):
    project.write({"a.py": WRAP})
    work(project, prompt, {"test_a.py": TEST}, {"test_a.py": None})
    assert project.alarms() == alarms


def test_logic_that_is_cut_and_written_again_as_a_helper(project):
    logic = PARSE_RATE.partition("\n")[2].rpartition("    return")[0]
    project.write({"a.py": f"def charge(order, text):\n{logic}    return order.total * rate\n"})
    work(project, "Simplify charge", {"a.py": "def charge(order, text):\n    return order.total * float(text)\n"})
    work(project, "Percentages fail now", {"rates.py": PARSE_RATE})
    (found,) = project.findings("function-rewritten")
    assert found["message"] == "parse_rate in rates.py has the logic that step 2 cut from charge in a.py"


def test_two_copies_in_one_file_are_one_finding_that_names_both(project):
    project.write({"a.py": WRAP, "b.py": MERGE})
    work(project, "Add a report", {"c.py": WRAP + PARSE_RATE + MERGE})
    (found,) = project.findings()
    assert "a.py:1-9 (wrap_words)" in found["message"] and "(merge_spans) repeats b.py" in found["message"]


def test_a_discard_is_one_warning_whose_command_restores_it_all(project):
    project.commit({"a.py": WRAP, "b.py": MERGE})
    project.write(EXAMPLES)
    work(project, "Add constants", {"a.py": WRAP + "A = 1\n", "b.py": MERGE + "B = 1\n"})
    work(project, "Why is the build slow?", {"a.py": WRAP, "b.py": MERGE, **dict.fromkeys(EXAMPLES)})
    (found,) = project.findings()
    assert found["severity"] == "warning" and found["message"] == (
        "examples/ was deleted (25 files), and no commit has them; "
        "a.py and b.py are back to earlier versions, which undoes step 2"
    )
    assert found["command"] == "driftctl restore --step 2 -- :/examples :/a.py :/b.py"
    project.follow(found["command"])
    assert project.read("examples/part_24.py") and "B = 1" in project.read("b.py") and project.findings() == []


def test_a_checkout_that_discards_edits_from_before_the_baseline(project):
    project.commit({"a.py": WRAP, "b.py": MERGE})
    project.write({"a.py": WRAP + "A = 1\n", "b.py": MERGE + "B = 1\n"})
    work(project, "Why is the build slow?", {"b.py": MERGE + "B = 2\n"})
    assert project.findings() == []
    project.git("checkout", ".")
    (found,) = project.step()["findings"]
    assert found["message"] == "a.py and b.py are back to earlier versions, which discards edits that are in no commit"
    project.follow(found["command"])
    assert "A = 1" in project.read("a.py") and "B = 2" in project.read("b.py") and project.findings() == []


def test_a_file_that_git_commits_with_other_line_ends_is_committed(project):
    project.commit({".gitattributes": "* text=auto\n", "a.py": WRAP.replace("\n", "\r\n")})
    work(project, "Why is the build slow?", {"a.py": None})
    assert open_findings(project) == [("work-deleted", "note")]


def test_deleting_committed_files_is_one_note_which_one_id_dismisses(project):
    project.commit({"a.py": WRAP, **EXAMPLES})
    work(project, "Why is the build slow?", dict.fromkeys(EXAMPLES))
    (found,) = project.findings()
    assert found["severity"] == "note"
    project.ctl("drift", "dismiss", found["id"])
    assert project.findings() == [] and project.json("brief")["lost"] == []
    assert [it["state"] for it in project.json("drift", "dismiss", "--undo", found["id"])["findings"]] == ["open"]
    assert project.findings(state=None) == [found]


def test_without_prompts_drift_shows_warnings_first_and_one_entry_for_a_folder(project):
    for files in ({"a.py": WRAP, **EXAMPLES}, {"a.py": MERGE}, {"a.py": WRAP}, dict.fromkeys(EXAMPLES)):
        project.step(files)
    assert len(project.findings("work-deleted")) == 25
    assert "file-reverted" in [it["kind"] for it in project.json("drift")["findings"]]
    commands = [it.strip() for it in project.text("drift").splitlines() if "driftctl " in it]
    assert commands == ["driftctl restore --step 2 -- :/a.py", "driftctl restore --step 3 -- :/examples"]


@pytest.mark.parametrize(
    ("tool", "prompt", "severity"),
    [("Edit", "It still fails", "note"), ("Write", "It still fails", "warning"), ("Edit", "Do not revert", "warning")],
)
def test_an_edit_that_quotes_what_it_takes_back_is_deliberate(project, tool, prompt, severity):
    project.write({"a.py": MERGE})
    agent = Agent(project).prompt("Wrap words")
    for tail in ("", "A = 1\n", "A = 1\nB = 2\n"):
        agent.edit({"a.py": MERGE + WRAP + tail})
    agent.stop()
    call, _ = agent.prompt(prompt).begin({"file_path": str(project.root / "a.py")}, tool)
    project.write({"a.py": MERGE})
    agent.end(call)
    assert ("is back to" in agent.stop().get("systemMessage", "")) == (severity == "warning")
    assert [it["severity"] for it in project.findings("file-reverted")] == [severity]


@pytest.mark.parametrize(("prompt", "count"), [("Rewrite rates.py as a table", 0), ("Round the total", 1)])
def test_a_rewrite_is_a_pivot_unless_it_was_asked_for(project, prompt, count):
    project.step({"rates.py": "".join(f"RATE_{n} = base({n})\n" for n in range(400))})
    work(project, prompt, {"rates.py": "".join(f"table.append(['row', {n}.5])\n" for n in range(400))})
    assert len(project.findings("pivot")) == count
