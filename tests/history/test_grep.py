from driftctl.storage.shadow.repository import Shadow
from tests.samples import MERGE, WRAP
from tests.sandbox import before_call


def matches(project, *words):
    return [tuple(it.values()) for it in project.json("grep", *words)["matches"]]


def test_each_line_is_listed_once_with_the_steps_that_had_it(project):
    project.step({"a.py": "LIMIT = 1\n", "src/b.py": "limit(2)\n"})
    project.step({"a.py": "import os\nLIMIT = 1\n"})
    project.step({"a.py": "import os\nLIMIT = 5\n"})
    project.step({"a.py": "if True:\n    LIMIT = 5\n"})

    gone = ("a.py", "LIMIT = 1", 1, 2, False)
    assert matches(project, r"LIMIT = \d$") == [gone, ("a.py", "    LIMIT = 5", 3, 4, True)]
    assert matches(project, "LIMIT", "--gone") == [gone]
    assert matches(project, "-iF", "LIMIT(") == matches(project, "-i", "limit", "src") != []
    lines = project.text("grep", "LIMIT").splitlines()
    assert lines[:3] == ["a.py", "  steps 3-now  LIMIT = 5", "  steps 1-2    LIMIT = 1"]
    assert project.follow(lines[3].replace("gone", "")).stdout == b"import os\nLIMIT = 1\n"


def test_a_line_that_moved_or_came_back_is_not_gone(project):
    project.step({"a.py": MERGE + WRAP})
    project.step({"a.py": None, "b.py": MERGE + WRAP})
    project.step({"b.py": "", "c.py": WRAP})
    project.step({"b.py": MERGE})

    assert matches(project, "^def ") == [
        ("b.py", "def merge_spans(spans):", 1, 4, True),
        ("c.py", "def wrap_words(words, width=72):", 1, 4, True),
    ]
    assert project.error("grep", "def", "--gone", status=0) == "No line that is gone matches.\n"


def test_text_that_a_pattern_only_may_match_is_not_required(project):
    project.step({"a.txt": "color\n"})

    for pattern in ("colou?r", "something|color", "(?i)COLOR", "(?i:COL)or", "(?x) c o l # our", "col(?!umnar)"):
        assert len(matches(project, pattern)) == 1, pattern


def test_each_stored_version_is_read_once(project):
    for text in (WRAP, MERGE, WRAP):
        project.step({"a.py": text, "b.py": text})

    def fail():
        raise AssertionError("A version was read again.")

    assert len(project.json("grep", "def", prepare=before_call(Shadow, "read", fail, call=3))["matches"]) == 4


def test_a_bad_pattern_a_binary_file_and_an_unknown_path_are_explained(project):
    project.step({"a.py": WRAP, "logo.png": b"\x89PNG\0\0\1"})

    assert "`wrap(` is not a regular expression: missing )" in project.error("grep", "wrap(", status=2)
    assert matches(project, "PNG") == []
    assert "logo.png is a binary file" in project.error("grep", "PNG", "logo.png")
    assert "nowhere" in project.error("grep", "wrap", "nowhere")
