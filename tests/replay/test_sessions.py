"""Past sessions: finding them, their base and their order, and what is kept out."""

import hashlib
import re
from datetime import timedelta

import pytest

from tests.replay.transcripts import START, Claude, Codex, Past
from tests.samples import MERGE, WRAP
from tests.sandbox import files_in
from tests.transcripts.lines import session

TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def commit_at(project, time, files):
    project.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), time.isoformat())
    project.commit(files)
    return project.git("rev-parse", "HEAD").stdout.decode().strip()


def test_a_session_has_its_own_times_calls_checks_and_cost(project):
    project.commit({"a.py": WRAP})
    made = Claude(project.root).prompt("Widen the lines").edit("a.py", "72", "80", WRAP)
    made.shell("pytest", "1 failed in 0.1s", 1).shell("touch ran && pytest", "2 passed in 0.1s").says("Widened.")
    before = files_in(project.root)
    past = Past(project, made.wait(days=1).prompt("Thanks").says("Welcome."))
    prompt = past.json("prompts", "1")["prompt"]
    assert (prompt["time"][:19], prompt["reply"], prompt["tokens"]) == ("2040-01-01T10:00:01", "Widened.", 4400)
    assert [(it["outcome"], it["step"]) for it in prompt["calls"]] == [("ok", 2), ("fail", None), ("pass", None)]
    assert prompt["cost_usd"] > 0 and past.json("prompts", "2")["prompt"]["session"] == 2
    assert [it["first_step"] for it in past.json("grep", "width=80")["matches"]] == [2]
    assert "Widen the lines" in project.text("drift", "tree", *past.store)
    assert "undo" not in project.text("prompts", "1", *past.store)
    project.ctl("report", "--output", project.base / "report.html", *past.store)
    assert "Widen the lines" in (project.base / "report.html").read_text()
    assert files_in(project.root) == before


def test_a_lost_file_comes_back_with_the_printed_command(project):
    project.commit({"src/a.py": WRAP})
    made = Claude(project.root).prompt("Add it").write("new dir/it's.py", MERGE).write("kept.py", "x = 1\n")
    file = made.shell("rm -r 'new dir'").save(project.base)
    project.write({"kept.py": "x = 2\n"})
    (command,) = re.findall(r"mkdir.*", project.text("replay", "--transcript", file, cwd="src"))
    project.follow(command, cwd="src")
    assert project.read("new dir/it's.py") == MERGE
    assert project.json("replay", "--transcript", file)["lost"] == []


def test_a_second_replay_is_the_same_but_never_replaces_the_only_copy_of_a_file(project):
    project.commit({"a.py": WRAP})
    file = Claude(project.root).prompt("Add it").write("b.py", MERGE).save(project.base)
    first = project.json("replay", "--transcript", file)
    assert project.json("replay", "--transcript", file) == first
    file.unlink()
    assert "only copy of b.py" in project.error("replay")
    project.follow(first["lost"][0]["command"])
    assert project.read("b.py") == MERGE and project.json("replay")["steps"] == 1


def test_the_base_is_the_commit_of_the_time_or_the_one_whose_files_match(project):
    old = commit_at(project, START - timedelta(days=2), {"a.py": WRAP})
    project.git("checkout", "-b", "topic")
    topic = commit_at(project, START - timedelta(days=1), {"a.py": WRAP + MERGE})
    project.git("checkout", "main")
    commit_at(project, START + timedelta(days=1), {"later.py": ""})

    def base(made):
        past = Past(project, made)
        return past.json("log")["steps"][0]["head"], [it for it, count in past.summary["bases"].items() if count]

    assert base(Claude("/Users/dev/app").edit("a.py", "72", "80", WRAP)) == (old, ["matched"])
    assert base(Claude("/Users/dev/app").edit("a.py", "72", "80", WRAP + MERGE)) == (topic, ["matched"])
    assert base(Claude("/Users/dev/app").edit("a.py", "72", "80", WRAP + "# dirty\n")) == (old, ["guessed"])
    assert base(Claude(project.root).write("b.py", "")) == (old, ["recorded"])
    assert base(Codex("/code/app", commit=topic).patch("*** Add File: b.py\n+\n")) == (topic, ["recorded"])
    assert base(Codex("/code/project", commit="f" * 40).patch("*** Add File: b.py\n+\n")) == (old, ["guessed"])


def test_a_patch_to_a_formatted_file_applies_to_the_version_committed_meanwhile(project):
    base = commit_at(project, START - timedelta(days=1), {"a.py": ""})
    commit_at(project, START + timedelta(minutes=5), {"a.py": "x = 1\ny = 2\n"})
    made = Codex(project.root, commit=base).patch("*** Update File: a.py\n@@\n+x=1\n+y=2\n").wait(minutes=10)
    past = Past(project, made.patch("*** Update File: a.py\n@@\n-y = 2\n+y = 3\n"))
    assert past.file("a.py") == "x = 1\ny = 3\n" and past.causes() == ["baseline", "edit", "unseen", "edit"]


def test_a_session_that_waited_for_days_holds_up_no_other(project):
    commit_at(project, START - timedelta(days=1), {"a.txt": "1\n"})
    slow = Claude(project.root, "slow").prompt("Slow").wait(days=2).write("b.txt", "b").wait(hours=1).says("Done.")
    first = Claude(project.root, "first").wait(hours=1).prompt("First").edit("a.txt", "1", "2")
    commit_at(project, START + timedelta(hours=2), {"a.txt": "3\n"})
    past = Past(project, slow, first)
    prompt = past.json("prompts", "1")["prompt"]
    assert (past.file("a.txt"), prompt["files"], prompt["reply"], prompt["tokens"]) == ("3\n", ["b.txt"], "Done.", 2200)


def test_with_no_commit_only_the_edited_files_are_known(project):
    project.write({".gitignore": "*.log\n"})
    past = Past(project, Claude(project.root).prompt("Go").edit("a.py", "72", "80", WRAP).write("a.log", "x"))
    assert past.summary["bases"]["missing"] == 1 and past.causes() == ["baseline", "unseen", "edit"]
    assert (past.file("a.py"), past.file("a.log")) == (WRAP.replace("72", "80"), None)


def test_later_sessions_keep_uncommitted_work_and_its_blame_across_commits(project):
    commit_at(project, START - timedelta(days=1), {"a.py": WRAP})
    first = Claude(project.root, "first").prompt("Add merging").write("b.py", MERGE)
    second = Claude(project.root, "second").wait(hours=2).prompt("Widen").edit("a.py", "72", "80")
    commit_at(project, START + timedelta(hours=3), {"a.py": WRAP.replace("72", "80"), "b.py": MERGE, "c.md": "c\n"})
    third = Claude(project.root, "third").wait(hours=4).prompt("Note").write("d.md", "d\n")
    past = Past(project, third, second, first)
    assert past.causes() == ["baseline", "edit", "edit", "git", "edit"]
    assert [past.json("blame", it)["lines"][0]["prompt"] for it in ("b.py", "a.py", "c.md")] == [1, 2, None]


def test_a_subfolder_a_worktree_and_windows_all_map_to_the_project(project):
    project.commit({"src/a.py": WRAP})
    places = (f"{project.root}/src", f"{project.root}/.claude/worktrees/x/src", "/gone/wt-2/src", "c:\\app\\src")
    for place in places:
        past = Past(project, Claude(place).edit("a.py", "72", "80", WRAP).write("../../../../../plan.md", "x"))
        assert past.file("src/a.py") == WRAP.replace("72", "80")
        assert past.summary["files"] == past.summary["outside_files"] == 1


def test_overlapping_sessions_interleave_in_one_checkout_and_stay_apart_in_two(project):
    project.commit({"a.txt": "1\n2\n3\n4\n"})
    project.git("worktree", "add", other := project.base / "other")
    one = Claude(project.root, "one").prompt("One").edit("a.txt", "1", "a").wait(seconds=60).edit("a.txt", "3", "c")
    apart = Claude(other, "apart").wait(seconds=10).prompt("Apart").edit("a.txt", "4", "d")
    two = Claude(project.root, "two").wait(seconds=20).prompt("Two").edit("a.txt", "2", "b", "a\n2\n3\n4\n")
    past = Past(project, one, two, apart)
    assert past.causes() == ["baseline", "edit", "edit", "edit", "git", "edit"]
    assert (past.file("a.txt", 4), past.file("a.txt")) == ("a\nb\nc\n4\n", "1\n2\n3\nd\n")
    assert [it["steps"] for it in past.json("prompts")["prompts"]] == [[2, 4], [3], [6]]


def test_a_subagent_works_for_its_parents_prompt(project):
    project.commit({"a.txt": "1\n"})
    parent = Claude(project.root).prompt("Count").wait(seconds=30).edit("a.txt", "2", "3")
    child = Claude(project.root, "agent-x", sessionId="session", isSidechain=True, agentId="x").wait(seconds=5)
    file = child.prompt("Do the first").edit("a.txt", "1", "2").save(project.base / "saved/session/subagents")
    for past in (lambda: Past(project, parent), lambda: Past(project, file, parent)):
        assert (done := past()).prompts() == [("Count", ["a.txt"])]
        assert (done.file("a.txt"), done.summary["tokens"], done.summary["edits"]) == ("3\n", 2200, 2)


def test_what_a_fork_or_a_resumed_session_repeats_counts_once(project):
    project.commit({"a.txt": "x\n"})
    first = Claude(project.root, "first").prompt("Double").edit("a.txt", "x", "xx")
    fork = Claude(project.root, "fork").wait(minutes=5)
    fork.lines = [it | {"sessionId": "fork"} for it in first.lines * 2]
    codex = Codex(project.root).wait(days=1).prompt("Note").patch("*** Update File: a.txt\n@@\n+note\n")
    resumed = Codex(project.root, "rollout-2").wait(days=2)
    resumed.lines += [it | {"timestamp": resumed.time.isoformat()} for it in codex.lines[1:]]
    past = Past(project, fork.prompt("Add").write("b.txt", ""), first, codex, resumed.prompt("Note"))
    assert past.prompts() == [("Double", ["a.txt"]), ("Add", ["b.txt"]), ("Note", ["a.txt"]), ("Note", [])]
    assert (past.file("a.txt"), past.summary["tokens"]) == ("xx\nnote\n", 2200)


def test_secrets_and_ignored_files_stay_out(project):
    project.commit({".gitignore": "local/\n", "a.txt": "a\n"})
    key = "-----BEGIN PRIVATE KEY-----\n" + "hidden" * 10 + "\n-----END PRIVATE KEY-----\n"
    made = Claude(project.root).prompt(f"Use {TOKEN}").shell(f"curl -H 'Authorization: Bearer {TOKEN}' x", TOKEN)
    for path in (".env", "prod.env", "local/db.ini", "node_modules/x.js", ".git/hooks/x"):
        made.write(path, "A=hidden\n").read(path, "A=hidden\n").edit(path, "A", "B", "A=hidden\n")
    made.read(".env", "A=hidden\n").shell("mv .env plain.txt").write("deploy", key).says(f"I used {TOKEN}")
    past = Past(project, made)
    past.json("drift")
    objects = project.git("--git-dir", "../past/shadow.git", "cat-file", "--batch-all-objects", "--batch").stdout
    stored = objects + b"".join(it.read_bytes() for it in (project.base / "past").glob("*.db*"))
    assert b"hidden" not in stored and TOKEN.encode() not in stored
    assert {".env", "prod.env", "local/db.ini", "deploy"} <= {it["path"] for it in past.summary["skipped"]}


def test_a_torn_foreign_or_oversized_transcript_is_named_and_the_others_replay(project):
    project.commit({"README.md": "About this project\n"})
    project.ctl("config", "set", "limits.transcript_line", "100KB")
    torn = Claude(project.root, "torn").prompt("Torn").write("a.txt", "a").write("b.txt", "b").save(project.base)
    torn.write_bytes(torn.read_bytes()[:-40])
    other = Claude("/code/shop", "other").edit("README.md", "shop", "store", "About the shop\n").save(project.base)
    large = Claude(project.root, "large").prompt("x" * 200_000).save(project.base)
    (log := project.base / "server.log").write_text("started\n")
    bad = [torn, other, large, log, project.base / "absent.jsonl"]
    good = Claude(project.root, "good").wait(hours=1).prompt("Good").write("c.txt", "c")
    past = Past(project, *bad, good)
    assert past.prompts() == [("Torn", ["a.txt"]), ("Good", ["c.txt"])]
    assert {it["file"] for it in past.summary["problems"] if it["file"] in it["reason"]} == set(map(str, bad))
    assert "--recorded-in" in project.error("replay", "--transcript", other, *past.store)
    assert past.file("c.txt") == "c"
    assert Past(project, other, options=("--recorded-in", "/code/shop")).file("README.md") == "About the store\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_transcript_that_an_editor_saved_is_not_torn(project, encoding):
    file = Claude(project.root).prompt("Add").write("é.txt", "é\n").save(project.base)
    file.write_text(f"{file.read_text()}\n", encoding, newline="\r\n")
    past = Past(project, file)
    assert (past.file("é.txt"), past.summary["problems"]) == ("é\n", [])


def test_a_shared_licence_does_not_make_another_project_this_one(project):
    project.commit({"LICENSE": "Permission is hereby granted\n"})
    made = Claude("/code/shop").read("LICENSE", "Permission is hereby granted\n")
    for name in "abcd":
        made.edit(f"{name}.py", "72", "80", WRAP)
    assert "/code/shop" in project.error("replay", "--transcript", made.save(project.base))


def test_a_clients_saved_sessions_are_found_for_this_project_only(project):
    project.commit({"src/a.py": WRAP})
    assert "No session" in project.error("replay", "--agent", "codex")
    (sibling := project.base / "project-two").mkdir()
    saved = project.home / ".claude/projects/any"
    Claude(project.root / "src", "here").prompt("Here").write("b.py", "").save(saved)
    Claude("/old/project", "moved").wait(hours=1).prompt("Moved").edit("src/a.py", "72", "80", WRAP).save(saved)
    Claude(sibling, "sibling").prompt("Sibling").edit("src/a.py", "72", "90", WRAP).save(saved)
    Claude("/old/project-three", "gone").prompt("Gone").write("c.py", "").save(saved)
    Codex(project.root).wait(hours=2).prompt("Codex").save(project.base / "codex/sessions/2040/01/01")
    for client, file in (("gemini", ".gemini/tmp/p/chats/session-1.jsonl"), ("pi", ".pi/agent/sessions/p/1.jsonl")):
        text = session(client).read_text().replace("/home/dev/project", str(project.root))
        text = re.sub(r'(?<="projectHash":) ?"\w+"', f'"{hashlib.sha256(bytes(project.root)).hexdigest()}"', text)
        project.write({project.home / file: text})
    agents = [word for it in ("claude-code", "codex", "gemini", "pi") for word in ("--agent", it)]
    summary = project.json("replay", *agents, env={"CODEX_HOME": str(project.base / "codex")})
    prompts = project.json("prompts", "--store", summary["store"])["prompts"]
    assert [it["text"] for it in prompts[-3:]] == ["Here", "Moved", "Codex"] and summary["problems"] == []
    assert {it["client"] for it in prompts[:-3]} == {"gemini", "pi"}


def test_commits_and_sessions_are_not_mixed(project):
    for words in (["HEAD", "--agent", "pi"], ["--agent", "pi", "--max", "3"], ["a", "b"]):
        assert "RANGE" in project.error("replay", *words, status=2)
