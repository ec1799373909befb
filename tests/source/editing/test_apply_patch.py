import codecs
import shutil

import pytest

from driftctl.source.editing.apply_patch import apply_patch
from driftctl.system.errors import DriftError


def numbered(word, count=30):
    return "".join(f"{word} {number}\n" for number in range(count)).encode()


POEM = numbered("line")
EDITED = POEM.replace(b"line 3\n", b"three\nand a half\n").replace(b"line 25\n", b"")
BEFORE = {
    "plain.txt": POEM,
    "a/b/nested.txt": numbered("nested"),
    "two b/words here.txt": numbered("spaced"),
    'é "quoted"\t\\.txt': numbered("quoted"),
    "caf\udce9.txt": b"caf\xe9\n\x0c\n\x85\n",
    "dos.txt": b"one\r\ntwo\r\nthree\r\n",
    "open.txt": b"one\ntwo",
    "closed.txt": b"one\ntwo\n",
    "comments.sql": b"-- old\nkeep\n\nkeep\nlast\n",
    "emptied.txt": b"soon nothing\n",
    "filled.txt": b"",
    "gone.txt": numbered("gone"),
    "old name.txt": numbered("moving"),
}
CHANGES = {
    "plain.txt": EDITED,
    "a/b/nested.txt": b"top\n" + numbered("nested"),
    "two b/words here.txt": numbered("spaced", 31),
    'é "quoted"\t\\.txt': numbered("quoted", 29),
    "caf\udce9.txt": b"caf\xe9\n\x0c\n\x85\nth\xe9\n",
    "dos.txt": b"one\r\n2\r\nthree\r\n",
    "open.txt": b"one\ntwo\n",
    "closed.txt": b"one\n2",
    "comments.sql": b"++ new\nkeep\n\nkeep\nfinal\n",
    "emptied.txt": b"",
    "filled.txt": b"something\n",
    "gone.txt": None,
    "old name.txt": None,
    "né name.txt": numbered("moving", 31),
    "b/new file.txt": b"new\n",
}
SIMPLE = b"--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"


def staged_patch(project, before, changes, *options):
    project.commit(before)
    project.write(changes)
    project.git("add", "-A")
    return project.git("diff", "--cached", *options).stdout


@pytest.mark.parametrize(
    "options", [(), ("-U0",), ("--no-prefix",), ("--no-renames",), ("--src-prefix=was/x/", "--dst-prefix=is/"), ("-D",)]
)
def test_what_git_prints_gives_the_same_files(project, options):
    changes = CHANGES | {"b/an empty b/one.txt": b""}
    assert apply_patch(staged_patch(project, BEFORE, changes, *options), BEFORE.get) == changes


def test_diff_of_two_folders(project):
    project.write(BEFORE)
    shutil.copytree(project.root, project.base / "project.orig")
    project.write(CHANGES)
    assert (
        apply_patch(project.run("diff", "-ruN", "project.orig", "project", cwd="..", status=1).stdout, BEFORE.get)
        == CHANGES
    )


@pytest.mark.parametrize("names", [("src/x.orig", "src/x"), ("src/x", "src/x.new"), ("./src/x", "../x")])
def test_diff_of_two_files(project, names):
    project.write({names[0]: POEM, names[1]: EDITED})
    assert apply_patch(project.run("diff", "-u", *names, status=1).stdout, {"src/x": POEM}.get) == {"src/x": EDITED}


def test_a_copy_starts_from_the_file_before_its_own_edit(project):
    changes = {"a.txt": EDITED, "b.txt": POEM + b"more\n"}
    patch = staged_patch(project, {"a.txt": POEM}, changes, "-C")
    assert b"copy from" in patch
    assert apply_patch(patch, {"a.txt": POEM}.get) == changes


def test_two_files_swap_names(project):
    before = {"a": numbered("first", 200), "b": numbered("2nd", 200)}
    changes = {"a": before["b"], "b": before["a"]}
    patch = staged_patch(project, before, changes, "-B", "-M")
    assert b"rename from" in patch
    assert apply_patch(patch, before.get) == changes


@pytest.mark.parametrize("command", [("format-patch", "--stdout"), ("log", "-p", "--reverse", "--format=")])
def test_a_series_that_touches_a_file_repeatedly(project, command):
    project.commit({"a.txt": POEM})
    project.commit({"a.txt": EDITED, "draft.txt": "1\n"}, "Edit\n\n--- not a header\nnew file mode 100644")
    project.commit({"a.txt": None, "b.txt": EDITED, "draft.txt": "2\n"})
    project.commit({"b.txt": EDITED + b"end\n", "draft.txt": None})
    patch = project.git(*command, "HEAD~3..").stdout
    assert apply_patch(patch, {"a.txt": POEM}.get) == {"a.txt": None, "b.txt": EDITED + b"end\n", "draft.txt": None}


@pytest.mark.parametrize("options", [(), ("--binary",), ("--submodule=log",)])
def test_binaries_and_submodules_are_skipped(project, options):
    before = {"a.bin": b"\0one", "run me": b"true\n", "z.txt": POEM}
    project.commit(before)
    project.write({"a.bin": b"\0two", "z.txt": EDITED})
    (project.root / "run me").chmod(0o755)
    project.git("add", "-A")
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    patch = project.git("diff", "--cached", *options).stdout
    assert apply_patch(patch, before.get) == {"run me": b"true\n", "z.txt": EDITED}


def test_a_file_becomes_a_link(project):
    project.commit({"x": POEM})
    project.link("x", "elsewhere")
    assert apply_patch(project.git("diff").stdout, {"x": POEM}.get) == {"x": b"elsewhere"}


def test_hunks_are_found_at_an_offset(project):
    patch = staged_patch(project, {"x": POEM}, {"x": EDITED})
    assert apply_patch(patch, {"x": numbered("above") + POEM}.get) == {"x": numbered("above") + EDITED}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_patch_saved_on_windows(project, encoding, ending):
    before = {"dos": b"one\r\ntwo\r\n", "unix": POEM, "open": b"one"}
    changes = {"dos": "one\r\né\r\n".encode(), "unix": EDITED, "open": b"two", "new": b"new\n"}
    saved = staged_patch(project, before, changes).decode().replace("\r\n", "\n").replace("\n", ending).encode(encoding)
    assert apply_patch(saved, before.get) == changes


@pytest.mark.parametrize("patch", [b"", b"\n", codecs.BOM_UTF8])
def test_an_empty_patch_is_no_change(patch):
    assert apply_patch(patch, BEFORE.get) == {}


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (b"Dear reader,\n", "not a patch"),
        (bytes(range(256)), "not a patch"),
        (b"diff --cc x\n", "combined diff"),
        (b"@@ -1 +1 @@\n-one\n+1\n", "belongs to no file"),
        (b"diff --git a/x b/x\n", "no change follows"),
        (SIMPLE.removesuffix(b"+2\n"), "damaged at line 3"),
        (SIMPLE + b"+3\n", "longer than"),
        (SIMPLE.replace(b"-1,2 +1,2 ", b""), "no line numbers"),
        (SIMPLE.replace(b"two", b"zwei"), "x does not have the lines"),
        (SIMPLE.replace(b"/x", b"/sub/x"), "no file sub/x"),
        (SIMPLE.replace(b"/x", b"/../x"), "not in the project"),
        (SIMPLE.replace(b" a/", b" /").replace(b" b/", b" /"), "not in the project"),
        (b"--- /dev/null\n+++ b/.git/config\n@@ -0,0 +1 @@\n+one\n", "not in the project"),
        (b"--- /dev/null\n+++ b/x\n@@ -0,0 +1 @@\n+one\n", "there already"),
        (b"--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n", "more lines"),
        (b"--- a/x\n+++ b/x\n@@ -1 +1,2 @@\n one\n+two\n", "x does not have the lines"),
    ],
)
def test_a_bad_patch_is_refused_with_its_cause(patch, cause):
    with pytest.raises(DriftError, match=cause):
        apply_patch(patch, {"x": b"one\ntwo\n"}.get)
