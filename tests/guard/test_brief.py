"""The `brief` command."""

import json

from tests.samples import MERGE, PARSE_RATE, WRAP


def test_it_shows_the_goal_past_sessions_and_next_items(project):
    goal = "# Bill customers\n- [x] Read rates\n- [ ] Round totals\n\nDone when: `test -e a.py`\n"
    project.step({"GOAL.md": goal, "PLAN.md": "- [ ] Ask about [bold]VAT[/bold]\n"}, "--request", "Start on billing")
    project.step({"a.py": WRAP})
    project.ctl("run", "--", "test", "-e", "a.py")
    project.step({"a.py": MERGE})
    project.step({"a.py": WRAP})
    brief = project.text("brief")
    for fact in ("Bill customers", '"Start on billing", and changed a.py in 3 steps', "note, step 4"):
        assert fact in brief
    assert project.json("brief")["next"] == ["Round totals", "Ask about [bold]VAT[/bold]"]
    assert "The last green step is step 2" in brief


def test_its_commands_restore_lost_files_and_functions(project):
    project.step({"a.py": WRAP + MERGE, "old rates.py": PARSE_RATE})
    project.step({"a.py": WRAP})
    project.step({"old rates.py": None})
    assert "File old rates.py (with parse_rate)" in project.text("brief")
    for loss in project.json("brief")["lost"]:
        project.follow(loss["command"])
    assert "def merge_spans" in project.read("a.py")
    assert project.read("old rates.py") == PARSE_RATE
    assert project.json("brief")["lost"] == []


def test_what_moved_or_came_back_is_not_lost(project):
    project.step({"a.py": WRAP + MERGE, "b.py": PARSE_RATE})
    project.step({"a.py": WRAP, "b.py": None})
    project.step({"c.py": "import os\n" + MERGE + PARSE_RATE})
    assert project.json("brief")["lost"] == []


def test_it_is_the_same_later_and_after_the_index_is_rebuilt(project):
    project.step({"a.py": WRAP + MERGE}, "--at", "2020-01-01T10:00:00Z")
    project.step({"a.py": WRAP}, "--at", "2020-01-01T10:01:00Z")
    first = project.text("brief")
    project.step()
    (project.store / "index.db").unlink()
    assert project.text("brief", env={"TZ": "Asia/Tokyo", "COLUMNS": "40"}) == first


def test_it_is_bounded_and_text_stays_text(project):
    noise = "漢\x1b[2J字 " * 500
    items = "".join(f"- [ ] {n} {noise}\n" for n in range(50))
    goal = f"{noise}\n{items}Scope: {noise}\nDone when: {noise}\nOut of scope: {noise}\n"
    project.step({"GOAL.md": goal, "TODO.md": items.replace("] ", "] plan ")})
    for n in range(8):
        files = {f"{'folder ' * 30}/{n}-{m}.txt": f"{n} {m}" for m in range(10)}
        project.step(files, "--task", n, "--request", f"Go\n## Next\n{noise}")
        project.step(dict.fromkeys(files), "--task", n)
    brief = project.ctl("brief").stdout
    assert len(brief) < 8000
    assert b"\x1b" not in brief
    assert brief.count(b"\n## Next") == 1
    assert json.loads(project.text("brief", "--json"))["text"].encode() == brief
