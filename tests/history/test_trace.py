from tests.samples import MERGE, PARSE_RATE, WRAP

TWINS = "class A:\n    def run(self):\n        return 1\n\n\nclass B:\n    def run(self):\n        return 2\n"


def traced_events(project, *words):
    return [(it["step"], it["change"]) for it in project.json("trace", *words)["events"]]


def test_a_function_untouched_since_the_baseline_was_added_by_it(project):
    project.step({"a.py": PARSE_RATE, "b.py": WRAP})
    project.step({"a.py": MERGE + PARSE_RATE})

    assert traced_events(project, "wrap_words") == traced_events(project, "parse_rate") == [(1, "added")]
    assert project.json("trace", "parse_rate")["events"][0]["after"]["start_line"] == 1


def test_any_name_that_it_had_finds_it_through_removal_and_return(project):
    renamed = PARSE_RATE.replace("parse_rate", "read_rate")
    project.step({"a.py": PARSE_RATE + WRAP})
    project.step({"a.py": renamed + WRAP})
    project.step({"a.py": WRAP})
    command = project.text("trace", "parse_rate").partition("last version: ")[2]
    project.idle()
    project.step({"a.py": WRAP + renamed})

    expected = [(1, "added"), (2, "renamed"), (3, "removed"), (7, "added")]
    assert traced_events(project, "parse_rate") == traced_events(project, "read_rate") == expected
    assert project.follow(command).stdout.decode().strip() == renamed.strip()


def test_a_copy_whose_original_is_deleted_later_is_one_move(project):
    public = PARSE_RATE.replace("rate, 4", "rate, 5")
    project.step({"a.py": PARSE_RATE.replace("def ", "def _") + WRAP})
    project.step({"b.py": public})
    project.step({"b.py": public.replace("rate, 5", "rate, 6")})
    project.idle()
    project.step({"a.py": WRAP})

    assert traced_events(project, "parse_rate") == [(1, "added"), (3, "modified"), (7, "moved")]
    assert project.text("trace", "_parse_rate").splitlines()[1:] == [
        "step 3  modified  parse_rate  b.py:1  (the copy)",
        "step 7  moved     parse_rate  b.py:1  (was _parse_rate in a.py)  (begun at step 2)",
    ]
    assert "rate, 4" in project.text("show", "--step", 4, "--function", "_parse_rate")
    assert "rate, 6" in project.text("show", "--step", 4, "--function", "parse_rate")


def test_a_function_that_is_deleted_and_then_written_elsewhere_is_one_move(project):
    project.step({"a.py": PARSE_RATE + WRAP})
    project.step({"a.py": WRAP})
    project.idle()
    project.step({"b.py": PARSE_RATE})

    _, move = project.json("trace", "parse_rate")["events"]
    assert (move["step"], move["change"], move["since"]) == (6, "moved", 2)
    assert (move["before"]["path"], move["after"]["path"]) == ("a.py", "b.py")


def test_a_namesake_with_another_body_does_not_take_over(project):
    project.step({"a.py": PARSE_RATE + WRAP})
    project.step({"b.py": "".join(PARSE_RATE.splitlines(True)[:3]) + "        return lookup(TABLE, number, rest)\n"})
    project.idle()
    project.step({"a.py": WRAP})

    assert traced_events(project, "parse_rate", "a.py") == [(1, "added"), (6, "removed")]


def test_what_git_did_is_marked(project):
    project.commit({"a.py": WRAP})
    project.step()
    project.git("switch", "-c", "other")
    project.step({"a.py": WRAP + MERGE})
    project.commit({})
    for branch in ("main", "other"):
        project.git("switch", branch)
        project.step()

    assert [it["by_git"] for it in project.json("trace", "merge_spans")["events"]] == [False, True, True]
    assert project.text("trace", "merge_spans").endswith("(back again, by git)\n")


def test_an_ambiguous_name_lists_the_ways_to_pick_one(project):
    project.step({"a.py": TWINS, "b.py": TWINS})
    project.step({"b.py": TWINS.replace("2", "3")})

    assert "B.run :/b.py" in project.error("trace", "run")
    assert traced_events(project, "B.run", "a.py") == [(1, "added")]
    assert (
        traced_events(project, "b.py:B.run") == traced_events(project, "b.py:run:7") == [(1, "added"), (2, "modified")]
    )


def test_an_unknown_name_is_an_error(project):
    project.step({"a.py": WRAP})

    assert "No step has a function named wrap" in project.error("trace", "wrap")
