"""Where the goal comes from, and the formats in which it can be written."""

import pytest

from driftctl.config.settings import Settings
from driftctl.drift.goal.parse import parse_goal
from driftctl.drift.goal_timeline import GoalTimeline
from driftctl.project.open import open_project
from driftctl.storage.location import Location
from driftctl.system.reporter import Reporter
from driftctl.text.decoding import read_text

PLAIN = """# Export invoices as CSV
- [ ] Quote fields
- [x] Write a header
Scope:
- billing/**
- api/export.py
Done when: `pytest -q` passes
Not part of the task: PDF layout, currencies
"""
HEADINGS = """Export invoices as CSV
======================

<!-- keep this short -->

## Requirements

1. [ ] Quote fields
2. [X] Write a header

## Scope

* `billing/**` (all of it)

* `api/export.py`

## Done when

`pytest -q` passes

---

### Non-goals

+ PDF layout
+ currencies
"""
BOLD = """**Goal:** Export invoices as CSV

* [ ] Quote fields
* [x] Write a header

**Scope:** `billing/**`, `api/export.py`
**Done when**: `pytest -q` passes
__Out of scope:__ PDF layout; currencies.
"""
GERMAN = """ZIEL: Export invoices as CSV
- [ ] Quote fields
- [x] Write a header
SCOPE: billing/**, api/export.py
FERTIG WENN: `pytest -q` passes
NICHT TEIL DER AUFGABE: PDF layout, currencies
"""
FENCED = "---\ntitle: goal\n---\n" + PLAIN.replace(
    "- billing/**\n- api/export.py\n", "```\nbilling/**\napi/export.py\n```\n"
)


@pytest.mark.parametrize(
    "raw",
    [
        *(text.encode() for text in (PLAIN, HEADINGS, BOLD, GERMAN, FENCED, PLAIN.replace(" ", "\xa0", 1))),
        *(PLAIN.replace("\n", "\r\n").encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        PLAIN.replace("\n", "\r").encode(),
        ("\x1b[32m" + PLAIN.replace("\n", "\x1b[0m\0\n", 1)).encode(),
        PLAIN.replace("\n", "  \n\n").replace("- ", "\t• ").encode("cp1252"),
    ],
)
def test_every_format_and_encoding_gives_the_same_goal(raw):
    goal = parse_goal(read_text(raw), "GOAL.md")
    assert goal.text == "Export invoices as CSV"
    assert [(item.text, item.done) for item in goal.requirements] == [("Quote fields", False), ("Write a header", True)]
    assert goal.scope == ("billing/**", "api/export.py")
    assert goal.done_when == ("`pytest -q` passes",)
    assert goal.not_part == ("PDF layout", "currencies")


def test_a_command_comes_before_the_file_and_the_file_before_the_request(project):
    assert project.json("goal")["text"] is None
    project.step({"a.txt": "1\n"}, "--request", "Tidy the logs")
    assert project.json("goal")["source"] == "the request of session 1"
    project.write({"requirements.MD": "Rotate the logs\n"})
    assert project.json("goal")["source"] == "requirements.MD"
    project.ctl("goal", "set", "Compress", "the logs")
    assert project.json("goal")["text"] == "Compress the logs"
    assert project.json("goal", "clear")["text"] == "Rotate the logs"
    assert "empty" in project.error("goal", "set", " ", status=2)


def test_a_goal_knows_whether_it_is_only_the_request_but_its_json_does_not_say(project):
    def is_from_request():
        with open_project(Location(project.root, project.store, store_named=False), Settings(), Reporter()) as opened:
            return GoalTimeline(opened).current().is_from_request

    project.step({"a.txt": "1\n"}, "--request", "Tidy the logs")
    assert is_from_request()
    assert "is_from_request" not in project.json("goal")
    project.write({"GOAL.md": "Tidy the logs\n"})
    assert not is_from_request()


def test_the_projects_settings_cannot_point_the_goal_at_a_secret(project):
    project.write({".env": "KEY=hunter2\n", ".driftctl.toml": 'goal.file = ".env"\n'})
    assert project.json("goal")["text"] is None
