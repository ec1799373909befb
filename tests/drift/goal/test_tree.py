"""Distances, inherited closeness, surviving lines and branches, as `drift tree` reports them."""

import pytest

from tests.samples import MERGE, PARSE_RATE, WRAP

GOAL = "# Parse tax rates\n- [ ] Accept a percent number\n- [ ] Reject negative amounts\n"
GOAL += "Not part of the task: PDF layout\n"
THEME = ".dark-theme {\n  background: black;\n  color: white;\n}\n"
TOGGLE = "export function toggleTheme(page) {\n  page.classList.toggle('dark-theme');\n}\n"


def steps(project, *args):
    return {step["step"]: step for step in project.json("drift", "tree", *args)["steps"]}


@pytest.fixture
def drifted(project):
    project.step({"GOAL.md": GOAL, "app.py": "import sys\n\n\n" + WRAP + "LIMIT = 1\n"})
    project.step({"rates.py": PARSE_RATE}, "--cost", "0.10")
    project.step({"theme/dark.css": THEME}, "--cost", "0.30")
    project.step({"rates.py": PARSE_RATE + "DEFAULT_TAX_RATE = parse_rate('19')\n"})
    project.step(
        {"theme/toggle.js": TOGGLE, "app.py": "import sys\n\n\n" + WRAP + "LIMIT = 1\nDARK = True\n"}, "--cost", "0.2"
    )
    project.step({"spans.py": MERGE})
    project.step({"app.py": "import sys\nfrom rates import parse_rate\n\n\n" + WRAP + "LIMIT = 1\nDARK = True\n"})
    return project


def test_related_detours_share_a_named_branch_from_the_step_they_left(drifted):
    tree = drifted.json("drift", "tree")
    assert [(it["step"], it["parent"], it["off_goal"]) for it in tree["steps"]] == [
        *[(1, None, False), (2, 1, False), (3, 2, True), (4, 2, False)],
        *[(5, 3, True), (6, 4, True), (7, 4, False)],
    ]
    assert all(it["reasons"] for it in tree["steps"])
    assert [it["steps"] for it in tree["branches"]] == [[3, 5], [6]]
    assert "theme" in tree["branches"][0]["name"]
    assert (tree["off_goal_usd"], tree["thrown_away_usd"]) == (0.5, 0)


def test_requirements_show_their_steps_or_that_they_have_none(drifted):
    first, second = drifted.json("drift", "tree")["requirements"]
    assert 2 in first["steps"] and second["steps"] == []
    assert "Reject negative amounts  no step yet" in drifted.text("drift", "tree")


def test_a_detour_is_set_aside_as_a_patch_and_put_back(drifted):
    before = drifted.read("app.py")
    patch = drifted.ctl("drift", "tree", "--patch", 3).stdout
    drifted.ctl("undo", "--detour", 5)
    assert drifted.read("app.py") == before.replace("DARK = True\n", "")
    assert not (drifted.root / "theme").exists() and drifted.read("spans.py") == MERGE
    assert [steps(drifted)[n]["dead"] for n in (3, 4, 5)] == [True, False, True]
    assert b"toggleTheme" in drifted.ctl("drift", "tree", "--patch", 3).stdout
    drifted.git("apply", stdin=patch)
    assert (drifted.read("app.py"), drifted.read("theme/dark.css")) == (before, THEME)


def test_a_step_on_the_trunk_is_no_detour(drifted):
    assert "no off-goal branch" in drifted.error("undo", "--detour", 2)
    assert "no off-goal branch" in drifted.error("drift", "tree", "--patch", 1)


def test_a_helper_and_a_test_inherit_closeness_but_a_shared_file_or_builtin_is_no_link(project):
    project.step({"GOAL.md": "Parse tax rates\n"})
    project.step({"a.py": WRAP})
    project.step({"a.py": WRAP + MERGE})
    assert steps(project)[2]["off_goal"]
    project.step({"a.py": WRAP + MERGE + PARSE_RATE.replace("text.strip()", "wrap_words(sorted(text))")})
    project.step({"tests/test_a.py": "def test_rows():\n    assert wrap_words([]) == ['']\n"})
    found = steps(project)
    assert [found[n]["off_goal"] for n in (2, 3, 4, 5)] == [False, True, False, False]
    assert found[2]["reasons"] == ["used by parse_rate"]


@pytest.mark.parametrize(
    "scope", ["billing", "billing/", "./billing/**", "billing/*", "{billing,tax}/**", "billing\\**"]
)
def test_work_outside_the_scope_or_ruled_out_is_a_note_until_it_is_gone(project, scope):
    project.step({"GOAL.md": f"{GOAL}Scope: {scope}\n"})
    assert project.step({"billing/deep/rates.py": PARSE_RATE})["findings"] == []
    (outside,) = project.step({"theme/dark.css": THEME})["findings"]
    (ruled_out,) = project.step({"billing/pdf.py": MERGE})["findings"]
    assert (outside["kind"], outside["severity"]) == ("out-of-scope", "note") and "PDF layout" in ruled_out["message"]
    assert [steps(project)[n]["off_goal"] for n in (2, 3, 4)] == [False, True, True]
    project.step({"theme/dark.css": None})
    assert project.findings("out-of-scope") == [ruled_out]


def test_a_first_goal_applies_to_earlier_steps_and_a_later_one_does_not(project):
    project.step({"keep.txt": "k\n"})
    project.step({"a.py": PARSE_RATE})
    assert steps(project)[2]["distance"] is None
    project.ctl("goal", "set", "Parse tax rates")
    project.step({"b.py": WRAP})
    project.ctl("goal", "set", "Wrap words into rows")
    project.step({"c.py": "ROWS = wrap_words([])\n"})
    assert list(steps(project)) == [4]
    assert [steps(project, "--all")[n]["off_goal"] for n in (2, 3, 4)] == [False, True, False]


def test_each_session_has_its_own_request_as_its_goal(project):
    project.step({"keep.txt": "k\n"}, "--at", "2026-03-01T10:00Z", "--request", "Parse tax rates")
    project.step({"a.py": PARSE_RATE}, "--at", "2026-03-01T10:01Z")
    project.step({"b.py": WRAP}, "--at", "2026-04-01T10:00Z")
    assert [step["distance"] is None for step in steps(project, "--all").values()] == [True, False, True]


@pytest.mark.parametrize(
    "later",
    [
        [{"a.py": None, "lib/a.py": MERGE + WRAP}],
        [{"a.py": MERGE + WRAP.replace("    ", "\t").replace("append(row)", "append(\n\t\t\t\trow,\n\t\t\t)")}],
        [{"a.py": MERGE + WRAP.replace("rows", "lines").replace("wrap_words", "fill")}],
        [{"a.py": MERGE}, {"b.py": WRAP}],
        [{"b.py": WRAP}, {"a.py": MERGE}],
    ],
    ids=["moved", "reformatted", "renamed", "cut and pasted", "pasted and cut"],
)
def test_lines_keep_their_origin(project, later):
    project.step({"a.py": MERGE})
    project.step({"a.py": MERGE + WRAP})
    for files in later:
        project.step(files)
    assert steps(project)[2]["kept"] == 1
    project.step({str(path.relative_to(project.root)): "" for path in project.root.rglob("*.py")})
    assert steps(project)[2]["dead"]


def test_restored_work_counts_as_kept_and_work_on_another_branch_is_not_thrown_away(project):
    project.commit({"a.py": MERGE})
    project.step()
    project.git("switch", "-c", "other")
    project.step({"b.py": WRAP})
    project.step({"b.py": None})
    project.idle()
    assert steps(project)[2]["reasons"][0] == "thrown away at step 3"
    project.ctl("restore", "--step", 2, "b.py")
    project.commit({})
    project.git("switch", "main")
    project.step()
    assert steps(project)[2]["kept"] == 1


def test_a_long_tree_folds_and_fits_80_columns(project):
    project.step({"GOAL.md": GOAL})
    for n in range(40):
        path = "theme/a_rather_long_folder_name/[slug]/日本語のテーマ.css" if n == 20 else f"rates/tax_{n}.py"
        project.step({path: f"value_{n} = {n}\n"}, "--cost", "0.05")
    lines = project.text("drift", "tree").splitlines()
    assert len(lines) < 20 and max(map(len, lines)) <= 80
    assert any(" 2-21 " in line and "+19 files" in line and line.endswith("$1.00") for line in lines)
    assert any(line.split()[:2] == ["├─○", "22"] and "テーマ.css" in line for line in lines)
    assert len(project.text("drift", "tree", "--no-fold").splitlines()) > 41


def test_each_goal_replaces_the_previous_one_until_the_next_step(project):
    project.step({"keep.txt": "k\n"})
    project.step({"a.py": PARSE_RATE})
    project.ctl("goal", "set", "Parse tax rates")
    project.ctl("goal", "set", "Wrap words")
    assert steps(project)[2]["off_goal"]
    project.step({"b.py": WRAP})
    assert [steps(project, "--all")[n]["off_goal"] for n in (2, 3)] == [False, False]


def test_a_first_goal_does_not_replace_an_earlier_sessions_request(project):
    project.step({"keep.txt": "k\n"}, "--at", "2026-03-01T10:00Z", "--request", "Parse tax rates")
    project.step({"a.py": PARSE_RATE}, "--at", "2026-03-01T10:01Z")
    project.step({"GOAL.md": "Wrap words\n"}, "--at", "2026-04-01T10:00Z")
    assert not steps(project, "--all")[2]["off_goal"]
