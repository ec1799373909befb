"""What `check` finds in staged content, with the project's commits as its memory."""

import shutil

from tests.samples import MERGE, PARSE_RATE, WRAP
from tests.sandbox import files_in

CALLER = "from a import wrap_words\n"


def staged(project, files, *args, status=0):
    project.write(files)
    project.git("add", "-A")
    return project.json("check", *args, status=status, env={"DRIFTCTL_DEBUG": "1"})["findings"]


def head(project):
    return project.git("rev-parse", "HEAD").stdout.decode()[:10]


def test_it_judges_the_index_and_not_the_disk_and_records_nothing(project):
    project.commit({"a.py": WRAP + MERGE, "b.py": CALLER})
    (found,) = staged(project, {"a.py": MERGE}, status=1)
    project.write({"a.py": WRAP + MERGE})
    assert project.json("check", status=1)["findings"] == [found]
    assert (found["kind"], found["step"]) == ("function-lost", None)
    assert b"-def wrap_words" in project.follow(found["command"]).stdout
    assert project.json("status")["steps"] == 0


def test_a_commit_that_quietly_reverts_an_earlier_one(project):
    project.commit({"a.py": WRAP, "b.py": MERGE})
    project.commit({"a.py": WRAP.replace(">=", ">"), "b.py": MERGE.replace(">=", ">")})
    fix = head(project)
    project.commit({"c.txt": "c\n"})
    found = staged(project, {"a.py": WRAP, "b.py": MERGE + PARSE_RATE})
    assert [(it["kind"], it["path"]) for it in found] == [("file-reverted", "a.py"), ("function-reverted", "b.py")]
    assert all(f"undoes commit {fix}" in it["message"] for it in found)
    project.ctl("check", "--fail-on", "warning", status=1)


def test_a_function_or_file_that_a_commit_dropped_is_written_again(project):
    project.commit({"a.py": WRAP + PARSE_RATE, "b.py": "B = 1\n", "gone.py": MERGE})
    project.commit({"a.py": WRAP, "gone.py": None})
    for number in range(3):
        project.commit({"c.txt": f"{number}\n"})
    found = staged(project, {"b.py": "B = 1\n" + PARSE_RATE, "new.py": MERGE})
    assert [(it["kind"], it["path"]) for it in found] == [("file-rewritten", "new.py"), ("function-rewritten", "b.py")]


def test_the_cache_follows_head_and_is_never_needed(project):
    project.commit({"a.py": WRAP})
    project.git("switch", "-c", "other")
    project.commit({"a.py": MERGE})
    assert [it["kind"] for it in staged(project, {"b.py": MERGE})] == ["code-repeated"]
    project.git("switch", "main")
    assert staged(project, {}) == []
    for database in (project.base / "stores").rglob("index.db"):
        database.write_bytes(b"not a database" * 100)
    assert [it["kind"] for it in staged(project, {"b.py": WRAP})] == ["code-repeated"]
    shutil.rmtree(project.base / "stores")
    (project.base / "stores").write_text("in the way")
    assert [it["kind"] for it in staged(project, {})] == ["code-repeated"]


def test_a_merge_is_not_blamed_for_what_it_brings_but_a_loss_in_it_counts(project):
    project.commit({"a.py": WRAP + MERGE, "c.py": PARSE_RATE})
    project.git("switch", "-c", "other")
    project.commit({"a.py": MERGE, "d.py": PARSE_RATE})
    project.git("switch", "main")
    project.commit({"b.py": CALLER})
    project.git("merge", "--no-commit", "other")
    assert [it["kind"] for it in staged(project, {}, status=1)] == ["function-lost"]


def test_a_range_is_its_net_change_whatever_is_checked_out(project):
    project.commit({"a.py": WRAP + MERGE, "b.py": CALLER, "c.py": PARSE_RATE})
    project.git("switch", "-c", "work")
    project.commit({"a.py": MERGE, "c.py": "# ... existing code ...\n"})
    project.commit({"c.py": PARSE_RATE})
    project.git("switch", "main")
    project.commit({"d.py": "D = 1\n"})
    staged(project, {"b.py": "\n"})
    before = files_in(project.root)

    (found,) = project.json("check", "main...work", status=1)["findings"]

    assert found["kind"] == "function-lost" and files_in(project.root) == before
    assert b"-def wrap_words" in project.follow(found["command"]).stdout
    done = project.ctl("check", "..work", status=1)
    assert b"d.py was deleted" in done.stdout and b"Try ...work" in done.stderr
    assert project.text("check", "work...work") == "No findings in the range.\n"


def test_a_range_that_cannot_be_checked_is_explained(project):
    for number in range(2):
        project.commit({"a.py": f"A = {number}\n"})
    project.git("clone", "--depth=1", f"file://{project.root}", "../shallow")

    assert "main...HEAD" in project.error("check", "main", status=2)
    assert "not both" in project.error("check", "a..b", "--patch", "-", status=2)
    assert "There is no commit --all" in project.error("check", "HEAD..--all")
    assert "fetch-depth" in project.error("check", "HEAD~...HEAD", cwd="../shallow")
