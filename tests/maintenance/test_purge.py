"""Erasing a file from all history."""

import zlib

from driftctl.maintenance import rewrite
from tests.sandbox import DRIFTCTL, before_call

WORD = "zebracorn"
SECRET = f"def {WORD}_key():\n    return '{WORD} 41 is the password'\n"


def files_containing(project, word=WORD):
    """The files beside the stores that hold the word, and the objects."""
    folder = project.base / "stores"
    files = [it for it in folder.rglob("*") if it.is_file()]
    found = [it.name for it in files if word.encode() in it.read_bytes()]
    found += [it.name for it in files if len(it.parent.name) == 2 and word.encode() in zlib.decompress(it.read_bytes())]
    return found + ["objects"] * (word.encode() in project.shadow("cat-file", "--batch-all-objects", "--batch"))


def paths(project, step):
    return set(
        project.shadow("ls-tree", "-r", "--name-only", f"HEAD~{project.json('status')['last_step'] - step}")
        .decode()
        .split()
    )


def test_no_byte_of_a_purged_file_is_left(project):
    project.commit({"keys.py": SECRET, "a.py": "x = 1\n"})
    project.step({}, "--request", f"Use this:\n{SECRET}\nand go on")
    project.ctl("store", "gc")
    project.step({"keys.py": SECRET + f"{WORD} = 2\n", "a.py": "x = 2\n"}, "-m", "kept")
    project.ctl("goal", "set", SECRET)
    project.ctl("run", "--", "cat", "keys.py")
    project.ctl("run", "--", "sh", "-c", "cat k*")
    project.ctl("run", "--", "echo", "innocent")
    project.write({"keys.py": f"{WORD} seen only by diff"})
    project.ctl("diff", "now")
    project.step({"keys.py": None})
    project.git("add", "-A")
    project.ctl("check", status=None)
    project.ctl("report")
    assert {"journal.db", "index.db", "report.html", "objects"} <= set(files_containing(project))
    assert project.json("store", "purge", "keys.py", "--dry-run")["versions"] == 2
    assert project.show(1, "keys.py") == SECRET.encode()
    assert not project.ctl("store", "purge", "keys.py").stderr
    assert files_containing(project) == []
    assert files_containing(project, "innocent") == ["journal.db"]
    assert [it["step"] for it in project.json("log")["steps"]] == [1, 2, 3]
    assert project.show("kept", "a.py") == b"x = 2\n"
    assert project.json("drift")["sessions"][0]["request"] == "Use this:\n\nand go on"
    assert project.shadow("fsck", "--strict") == b""
    assert project.step({"a.py": "x = 3\n"})["step"] == 4


def test_a_file_goes_under_each_of_its_names_and_its_namesakes_stay(project):
    project.step({"first": SECRET, "a": "1"})
    project.step({"first": None, "second": SECRET})
    project.step({"first": "another file"})
    project.step({"second": None, "third": SECRET})
    project.step({"third": None})
    assert project.json("store", "purge", "second")["paths"] == ["first", "second", "third"]
    assert [paths(project, n) for n in (1, 2, 3, 4)] == [{"a"}, {"a"}, {"a", "first"}, {"a", "first"}]
    assert files_containing(project) == []


def test_a_folder_goes_with_its_permissions_and_skips(project):
    project.write({"dumps/a": SECRET, "dumps/b/c": SECRET * 2, "dumps/.env": "", "dumps2": "stays"})
    (project.root / "dumps/a").chmod(0o600)
    (project.root / "dumps").chmod(0o700)
    project.step()
    project.ctl("store", "purge", ".", cwd="dumps")
    assert project.stored() == {"dumps2"}
    assert b"dumps/" not in project.shadow("log")


def test_purge_says_what_would_bring_it_back(project):
    project.step({"key": SECRET, "copy": SECRET})
    warnings = project.ctl("store", "purge", "key").stderr.decode()
    assert "store it again: key" in warnings
    assert "also stored as copy" in warnings
    project.write({".driftignore": "key\ncopy\n"})
    assert not project.ctl("store", "purge", "copy").stderr
    project.step()
    assert files_containing(project) == []
    assert project.read("key") == SECRET


def test_a_step_made_during_a_purge_is_purged_too(project):
    project.step({"key": SECRET, "a": "1"})

    def snapshot():
        project.write({"key": None, "moved": SECRET, "a": "2"})
        project.run(*DRIFTCTL, "snapshot")

    done = project.json("store", "purge", "key", prepare=before_call(rewrite._Draft, "analyze", snapshot, 2))
    assert done["on_disk"] == ["moved"]
    assert project.show(2, "a") == b"2"
    assert files_containing(project) == []


def test_purge_refuses_the_root_and_a_path_that_matches_nothing(project):
    project.step({"a": "1"})
    assert "store remove" in project.error("store", "purge", ".", status=2)
    assert "No step holds b" in project.error("store", "purge", "b")
    project.ctl("store", "purge", "a")
    assert project.step()["changes"] == [{"path": "a", "status": "added"}]


def test_a_secret_goes_where_it_was_used_without_its_line_even_if_its_file_was_never_stored(project):
    key = "zq8fK2mW91xLp0aB7c"
    project.step({"conf.py": f"SIGNER = '{key}'\ntoken = fetch_it_now()\n", ".env": f"DB_PASSWORD={WORD}\n"})
    project.step({}, "--request", f"Sign with {key}, please")
    for word in (f"https://example.com/{key}", WORD, "fetch_it_now"):
        project.ctl("run", "--", "echo", word)
    assert files_containing(project) and files_containing(project, key)
    for path in ("conf.py", ".env"):
        project.ctl("store", "purge", path)

    assert files_containing(project) == files_containing(project, key) == []
    assert files_containing(project, "fetch_it_now") == ["journal.db"]
