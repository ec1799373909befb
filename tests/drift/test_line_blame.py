"""Which steps count as thrown away."""

import pytest

from tests.samples import MERGE, WRAP

DUE = "def due_day(start):\n    return {}\n"
CALL = "    session = start_session(repository, session_id, {})\n    log.info('started %s', session.id, {})\n"


def thrown_away(project, *versions):
    for files in versions:
        project.step(files if isinstance(files, dict) else {"a.py": files})
    return [it["step"] for it in project.json("drift", "tree", "--all")["steps"] if it["dead"]]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("skip_holidays(start + 14, region=HOME)", []),
        ("skip_holidays(start + 21)", []),
        ("max(\n        skip_holidays(start + 14),\n        today(),\n    )", []),
        ("start + 14", [2]),
        ("next_weekday(start + 14)", [2]),
    ],
)
def test_an_edit_is_kept_while_its_words_are_in_the_line(project, later, expected):
    assert thrown_away(project, *map(DUE.format, ("start + 14", "skip_holidays(start + 14)", later))) == expected


def test_a_rename_that_was_taken_back_is_thrown_away(project):
    assert thrown_away(project, WRAP, WRAP.replace("wrap_words", "fill_words"), WRAP) == [2]


def test_a_rename_does_not_throw_away_the_step_that_wrote_the_line(project):
    assert thrown_away(project, MERGE, MERGE + "LIMIT = size(10)\n", MERGE + "MAX_LIMIT = size(10)\n") == []


def test_work_that_is_taken_out_and_put_back_is_kept(project):
    assert thrown_away(project, MERGE, MERGE + WRAP, MERGE, {"b.py": "B = 1\n"}, MERGE + WRAP) == []


def test_both_halves_of_a_slow_move_are_kept(project):
    project.step({"a.py": MERGE})
    project.step({"a.py": MERGE + WRAP})
    project.step({"b.py": WRAP})
    project.idle(4)
    assert {2, 3}.isdisjoint(thrown_away(project, MERGE))


@pytest.mark.parametrize("copy_first", [True, False])
def test_a_line_that_was_edited_as_it_moved_is_kept(project, copy_first):
    fixed = WRAP.replace("[*rows, row]", "[*rows, row.expandtabs(4)]")
    moved = {"b.py": fixed.replace("(4)", "(tab_size)")}
    assert thrown_away(project, MERGE + WRAP, MERGE + fixed, moved if copy_first else {}, moved | {"a.py": MERGE}) == []


def test_the_same_edit_in_a_second_place_is_no_copy_of_the_first(project):
    old, new = ("def start():\n" + CALL.format(it, it) for it in ("None", "agent_type"))
    assert thrown_away(project, {"a.py": old, "b.py": old}, new, {"b.py": new}, old) == [2]
