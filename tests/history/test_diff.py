"""Patches and their statistics."""

import os
import shutil

import pytest

from tests.samples import PARSE_RATE, WRAP
from tests.sandbox import files_in

BINARY = bytes(range(256)) * 8
ODD = ["two words", "new\nline", 'a "quote"', "日本語", "-dash", "back\\slash", "tab\t", "ends ", "a b/c d"]
# The files before, and the shell command that changes them.
STORIES = {
    "binary": ({"a": BINARY, "b": BINARY[::-1]}, "cat b >> a; rm b; printf '\\0new' > c"),
    "binary renamed": ({"a": BINARY}, "mv a b"),
    "mode": ({"a": "a", "b": "b", "c": BINARY, "d e": ""}, "chmod +x *; echo more >> b"),
    "links": ({"a": "a", "b": "b"}, "rm a; ln -s b a; ln -s nowhere c"),
    "renames": ({"a": PARSE_RATE, "b": WRAP}, "mv a c; mv b d; echo more >> d"),
    "renames with modes": ({"a": PARSE_RATE, "b": WRAP}, "mv a c; mv b d; echo more >> d; chmod +x c d"),
    "renamed and replaced by a link": ({"a": PARSE_RATE, "b": WRAP}, "mv a c; ln -s c a; mv b d"),
    "renamed over a link's place": ({"a": PARSE_RATE}, "mv a b; mkdir a; mv b a/b"),
    "no final newline": ({"a": "one", "b": "one\n", "c": "x\r\ny\r\n"}, "echo >> a; printf two >> b; printf z >> c"),
    "empty files": ({"a": "", "b": "b", "d e": ""}, "rm a 'd e'; : > b; : > c; : > 'f g'"),
    "file and folder": ({"a": "a", "b/c": "c"}, "rm -r a b; mkdir a; echo 1 > a/x; echo 2 > b"),
    "odd names edited": (dict.fromkeys(ODD, "old\n"), 'for f in ./* ./*/*; do [ -d "$f" ] || echo x >> "$f"; done'),
    "odd names renamed": ({name: f"{n}\n" for n, name in enumerate(ODD)}, 'for f in ./*; do mv "$f" "$f 2 "; done'),
}


@pytest.mark.parametrize("story", STORIES)
def test_git_apply_takes_the_patch_in_both_directions(project, story):
    files, command = STORIES[story]
    project.step(files)
    first = files_in(project.root)
    copy = shutil.copytree(project.root, project.base / "copy")
    project.run("sh", "-c", command)
    project.step()
    project.git("apply", stdin=project.ctl("diff").stdout, cwd=copy)
    assert files_in(copy) == files_in(project.root)
    project.git("apply", stdin=project.ctl("diff", 2, 1).stdout, cwd=copy)
    assert files_in(copy) == first


def test_a_rename_is_shown_as_one_even_among_other_paths(project):
    project.step({"d/a": PARSE_RATE, "other": "1"})
    project.step({"d/a": None, "d/b": PARSE_RATE, "other": "2"})
    assert "rename from d/a\nrename to d/b\n" in project.text("diff")
    assert "rename from d/a\nrename to d/b\n" in project.text("diff", "--", "d")


def test_stat_counts_lines(project):
    project.step({"a": "1\n2\n", "b": BINARY})
    project.step({"a": "1\n3\n4\n", "b": BINARY * 2})
    rows = [line.split() for line in project.text("diff", "--stat").splitlines()]
    assert rows[:2] == [["+2", "-1", "a"], ["binary", "b"]]
    assert [(it["added"], it["removed"]) for it in project.json("diff")["changes"]] == [(2, 1), (None, None)]


def test_now_is_the_files_on_disk_and_makes_no_step(project):
    project.step({"a": "old\n"})
    assert project.text("diff", "now") == ""
    project.write({"a": "new\n", ".env": "KEY=1"})
    patch = project.text("diff", "now")
    assert patch == project.text("diff", 1, "now")
    assert patch.endswith("-old\n+new\n")
    assert "KEY" not in patch
    assert project.json("status")["steps"] == 1


def test_paths_narrow_the_patch_and_are_literal(project):
    project.step({"d/[a]": "1\n", "d/a": "1\n", "same": "1\n"})
    project.step({"d/[a]": "2\n", "d/a": "2\n"})
    assert [it["path"] for it in project.json("diff", "--", "[a]", cwd="d")["changes"]] == ["d/[a]"]
    assert "d/a" not in project.text("diff", "--", "d/[a]")
    assert project.text("diff", "--", "same") == ""
    assert "neither" in project.error("diff", "--", "d/*")
    assert "after `--`" in project.error("diff", 1, 2, "same", status=2)


def test_bytes_that_are_not_text_pass_through(project):
    project.step({"a": b"caf\xe9\n"})
    assert project.ctl("diff").stdout.endswith(b"+caf\xe9\n")
    assert os.fsencode(project.json("diff")["patch"]) == project.ctl("diff").stdout
    shown = project.json("show", "--step", 1, "a")
    assert (shown["encoding"], shown["content"]) == ("base64", "Y2Fm6Qo=")
