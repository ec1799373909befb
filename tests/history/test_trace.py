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
    project.step({"b.py": renamed})

    expected = [(1, "added"), (2, "renamed"), (3, "removed"), (7, "added")]
    assert traced_events(project, "parse_rate") == traced_events(project, "read_rate") == expected
    assert project.follow(command).stdout.decode().strip() == renamed.strip()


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
