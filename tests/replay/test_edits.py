"""Each client's edits are rebuilt byte for byte, and what a transcript does not show is blamed on nobody."""

import json

import pytest

from driftctl.replay.shell_edits import shell_edits
from driftctl.source.editing.codex_patch import apply_hunks
from tests.replay.transcripts import Claude, Codex, Past
from tests.samples import MERGE, WRAP
from tests.transcripts.lines import CLIENTS, session


@pytest.mark.parametrize("client", CLIENTS)
def test_a_real_clients_session_is_rebuilt_at_the_cost_that_audit_gives(project, client):
    project.commit({"README.md": "Greetings\n"})
    past = Past(project, session(client), options=("--recorded-in", "/home/dev/project"))
    assert past.file("app.py") == 'print("hello")\n'
    prompts = past.json("prompts")
    assert prompts["prompts"][0]["client"] == client and "app.py" in prompts["prompts"][0]["files"]
    assert prompts["total"]["tokens"] == sum(it["tokens"] for it in project.json("audit", session(client))["runs"])


def test_claude_codes_edits(project):
    files = {"all.txt": "a a a\n", "multi.txt": "one\ntwo\n", "cut.txt": "keep\ndrop\nend\n", "dos.txt": "a\r\nb\r\n"}
    project.commit(files | {"AGENTS.md": "Be brief\n", "run.sh": "true\n", "masked.txt": "key = abc\nn = 1\n"})
    project.link("CLAUDE.md", "AGENTS.md")
    (project.root / "run.sh").chmod(0o755)
    project.commit({})
    made = Claude(project.root).prompt("Edit").edit("all.txt", "a", "b", replace_all=True).edit("cut.txt", "drop", "")
    edits = [{"old_string": "one", "new_string": "1"}, {"old_string": "1\ntwo", "new_string": "1\n2"}]
    made.call("MultiEdit", {"file_path": "multi.txt", "edits": edits})
    made.edit("dos.txt", "a\nb", "a\nc\nb", "a\nb\n").edit("CLAUDE.md", "brief", "kind").edit("new.txt", "", "é\n")
    made.edit("masked.txt", "1", "2", "key = REDACTED\nn = 1\n").edit("run.sh", "true", "false")
    made.edit("all.txt", "b", "c", error="<tool_use_error>Found 3 matches</tool_use_error>")
    made.edit("multi.txt", "1", "x", error="The user doesn't want to proceed with this tool use.")
    past = Past(project, made)
    assert [past.file(it) for it in files] == ["b b b\n", "1\n2\n", "keep\nend\n", "a\r\nc\r\nb\r\n"]
    assert [past.file(it) for it in ("AGENTS.md", "new.txt", "masked.txt")] == [
        "Be kind\n",
        "é\n",
        "key = abc\nn = 2\n",
    ]
    assert past.causes() == ["baseline", *["edit"] * 8]
    assert project.git("--git-dir", "../past/shadow.git", "ls-tree", "HEAD", "run.sh").stdout.startswith(b"100755")


def test_a_notebook_edit_with_and_without_the_clients_copy(project):
    cell = {"cell_type": "code", "id": "a", "source": ["1"], "execution_count": 3, "outputs": [{"text": "1"}]}
    project.commit({"old.ipynb": json.dumps({"cells": [cell]}), "new.ipynb": "{}"})
    made = Claude(project.root).prompt("Edit")
    made.call("NotebookEdit", {"notebook_path": "old.ipynb", "cell_id": "a", "new_source": "2"})
    made.call("NotebookEdit", {"notebook_path": "new.ipynb"}, {"original_file": "{}", "updated_file": "{ }"})
    past = Past(project, made)
    assert json.loads(past.file("old.ipynb"))["cells"] == [
        cell | {"source": "2", "execution_count": None, "outputs": []}
    ]
    assert past.file("new.ipynb") == "{ }"


def test_codex_patches_also_through_its_shell(project):
    project.commit({"a.py": "def a():\n    return 1\n\ndef b():\n    return 1\n", "old.txt": "x\n", "src/c.txt": "c\n"})
    made = Codex(project.root).prompt("Patch")
    made.patch("*** Update File: a.py\n*** Move to: b.py\n@@ def b():\n-    return 1\n+    return 2\n")
    made.patch("*** Delete File: old.txt\n*** Add File: doc/new.md\n+# New\n+\n")
    made.patch("*** Delete File: b.py\n", "apply_patch verification failed: no such line")
    patch = "*** Begin Patch\n*** Update File: c.txt\n@@\n-{}\n+{}\n*** End Patch"
    made.shell(["bash", "-lc", f"cd src && apply_patch <<'EOF'\n{patch.format('c', 'd')}\nEOF"])
    made.shell(["apply_patch", patch.format("d", "it's e")], workdir=f"{project.root}/src")
    past = Past(project, made)
    assert past.file("b.py") == "def a():\n    return 1\n\ndef b():\n    return 2\n"
    assert [past.file(it) for it in ("a.py", "old.txt", "doc/new.md", "src/c.txt")] == [
        None,
        None,
        "# New\n\n",
        "it's e\n",
    ]


@pytest.mark.parametrize(
    ("body", "text", "patched"),
    [
        ("@@\n-a\n+b\n*** End of File\n", "a\na\n", "a\nb\n"),
        ("@@\n+c\n", "a\nb", "a\nb\nc\n"),
        ("@@\n a\n\n-b\n+c\n", "a\n\nb  \n", "a\n\nc\n"),
        ("-a\n+b\n@@\n-a\n+c\n", "a\nx\na\n", "b\nx\nc\n"),
        ("@@\n-a - b\n+c\n", "a \u2014 b\n", "c\n"),
        ("@@\n-z\n+b\n", "a\n", None),
    ],
)
def test_a_codex_hunk_is_found_as_codex_finds_it(body, text, patched):
    assert apply_hunks(body, text) == patched


@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("cd src && rm -f a 'b c' 2>/dev/null || true", ["DELETE src/a", "DELETE src/b c"]),
        ('git mv a b && git commit -m "$(cat msg)"', ["MOVE a b"]),
        ("cat > a <<'EOF'\nrm b\nEOF\ncat <<'END' >> c\nx\nEND\nrm d", ["WRITE a", "CHANGE c", "DELETE d"]),
        *((it, []) for it in ("git rm --cached a", "test -f a || rm b", "rm $FILE", "rm a$N", "echo 'x; rm a'")),
        *((it, []) for it in ("cat > a <<EOF\n$HOME\nEOF", "if true; then\nrm a\nfi", "cd ~ && rm a", "ssh host rm a")),
        *((it, []) for it in ("(cd x && rm a)", "echo 'x\nrm a\n$y'", "python <<'EOF'\nrm a\nEOF", "mv -n a b")),
    ],
)
def test_only_a_command_that_spells_out_its_effect_is_followed(command, edits):
    assert [f"{it.action.name} {it.path} {it.new_path}".strip() for it in shell_edits(command)] == edits


def test_rm_and_mv_act_on_folders_and_patterns(project):
    project.commit({"a/x.txt": "x\n", "a/y.txt": "y\n", "ab.txt": "z\n", "b/1.tmp": "", "b/c/2.tmp": "", "n.md": "n\n"})
    past = Past(
        project, Claude(project.root).prompt("Tidy").shell("mv a d && mv n.md b && mv d/x.txt . && rm b/*.tmp d/y.txt")
    )
    stored = project.git("--git-dir", "../past/shadow.git", "ls-tree", "-r", "--name-only", "HEAD").stdout.decode()
    assert stored.split() == ["ab.txt", "b/c/2.tmp", "b/n.md", "x.txt"] and past.summary["shell_writes"] == 0


def test_what_a_shell_command_wrote_is_caught_up_with_and_blamed_on_nobody(project):
    project.commit({"a.py": WRAP + "\n\n" + MERGE, "b.py": "from a import merge_spans\n\nmerge_spans([])\n"})
    found = "# generated\n" + WRAP
    made = Claude(project.root).prompt("Widen it").shell("sed -i -f cut.sed a.py").edit("a.py", "72", "80", found)
    past = Past(project, made)
    assert past.causes() == ["baseline", "unseen", "edit"] and past.summary["shell_writes"] == 1
    blamed = [(it["step"], it["prompt"], it["actor"]) for it in past.json("blame", "a.py")["lines"]]
    assert blamed[:3] == [(2, None, None), (3, 1, "agent"), (1, None, None)]
    assert past.json("drift", "--all")["findings"] == []
    assert [(it["added"], it["removed"]) for it in past.json("prompts")["prompts"]] == [(1, 1)]
    assert "unseen" in project.text("blame", "a.py", *past.store)


def test_undoing_an_unseen_change_is_no_finding_but_undoing_an_edit_is(project):
    project.commit({"a.py": WRAP, "b.py": WRAP})
    wide = WRAP.replace("72", "80")
    made = Claude(project.root).prompt("Tune it").edit("a.py", "72", "80", WRAP)
    made.edit("a.py", "90", "80", WRAP.replace("72", "90"))
    made.edit("b.py", "72", "80", WRAP).prompt("Go on").edit("b.py", "80", "72", wide)
    assert {it["path"] for it in Past(project, made).json("drift", "--all")["findings"]} == {"b.py"}


def test_an_edit_with_no_text_uses_the_last_read_or_else_marks_the_file_stale(project):
    project.commit({"a.txt": "one\n", "b.txt": "one\n"})
    made = Claude(project.root).prompt("Count").read("a.txt", "one\ntwo\n").edit("a.txt", "two", "2")
    past = Past(project, made.edit("b.txt", "two", "2"))
    assert past.file("a.txt") == "one\n2\n" and [it["path"] for it in past.summary["skipped"]] == ["b.txt"]
    assert "b.txt is stale" in project.error("show", "--step", "last", "b.txt", *past.store, status=0)
