"""`driftctl audit` on recorded runs."""

import json
import lzma

import pytest

FAILURE = {"tool": "bash", "input": {"command": "make"}, "result": "no rule \x1b[2J[bold]", "error": True}
EDIT = {"tool": "Edit", "input": {"file_path": "cart.py", "old_string": "a", "new_string": "b"}}


def bash(command, result="", error=False):
    return {"tool": "bash", "input": {"command": command}, "result": result, "error": error}


def jsonl(*records):
    return "".join(json.dumps(it) + "\n" for it in records)


def turn(name, calls, output=10, **extra):
    """Return a Claude Code transcript of one prompt and the commands that follow it."""
    records = [{"type": "user", "uuid": name, "message": {"content": f"Do {name}"}}]
    for n, command in enumerate(calls):
        key = f"{name}{n}"
        use = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": command}}
        usage = {"input_tokens": 100, "output_tokens": output}
        reply = {"id": f"msg_{key}", "model": "house-model", "content": [use], "usage": usage}
        tool_result = {"type": "tool_result", "tool_use_id": key, "content": "4 passed in 0.1s"}
        records.append({"type": "assistant", "uuid": f"a{key}", "message": reply})
        records.append({"type": "user", "uuid": f"r{key}", "message": {"content": [tool_result]}})
    return jsonl(*(it | extra for it in records))


def kinds(document):
    return [[it["kind"] for it in run["findings"]] for run in document["runs"]]


@pytest.fixture
def with_runs(project):
    stuck = {"run": "stuck", "request": "Build it", "calls": [bash("ls"), *[FAILURE | {"tokens": 5}] * 4]}
    project.write({"runs.xz": lzma.compress(jsonl(stuck, {"run": "bare", "calls": [{"tool": "x"}] * 5}).encode())})
    return project


def test_json_lists_each_run_and_no_store_is_created(with_runs):
    stuck, bare = with_runs.json("audit", "runs.xz")["runs"]
    assert (stuck["run"], stuck["calls"], stuck["tokens"], stuck["cost_usd"]) == ("stuck", 5, 20, None)
    assert [(it["kind"], it["severity"], it["call"]) for it in stuck["findings"]] == [("loop", "warning", 4)]
    assert (bare["tokens"], bare["findings"]) == (None, [])
    assert not (with_runs.base / "stores").exists()


def test_the_terminal_shows_runs_with_findings(with_runs):
    assert with_runs.text("audit", "runs.xz").splitlines() == [
        "stuck  5 calls · 20 tokens",
        '"Build it"',
        "warning  calls 2-4  loop",
        "         `make` failed the same way 3 times, with no new change to the files: `no rule [bold]`",
        "",
        "2 runs · 10 calls · 20 tokens",
        "1 warning in 1 run: 1 loop.",
    ]
    assert "bare  5 calls" in with_runs.text("audit", "--all", "runs.xz")


def test_fail_on_sets_the_exit_status_and_settings_apply(with_runs):
    with_runs.ctl("audit", "runs.xz", "--fail-on", "warning", status=1)
    with_runs.ctl("audit", "runs.xz", "--fail-on", "error")
    with_runs.ctl("config", "set", "loop.repeats", "4")
    assert with_runs.json("audit", "runs.xz")["runs"][0]["findings"][0]["call"] == 5
    with_runs.ctl("config", "set", "rules.loop", "false")
    assert kinds(with_runs.json("audit", "runs.xz")) == [[], []]


def test_a_bad_file_is_named_and_the_rest_are_audited(with_runs):
    with_runs.write({"notes.txt": "hello\n"})
    result = with_runs.ctl("audit", "notes.txt", "runs.xz", "gone.jsonl", status=3)
    assert b"1 loop" in result.stdout
    assert b"notes.txt is in an unknown format" in result.stderr and b"gone.jsonl" in result.stderr
    assert with_runs.ctl("audit", "notes.txt", status=3).stdout == b""


def test_a_fork_is_counted_once(project):
    fork = turn("a", ["ls"] * 3, output=0) + turn("b", ["pwd"])
    project.write({"fork.jsonl": fork, "first.jsonl": turn("a", ["ls"] * 3)})
    project.ctl("config", "set", "prices.models", "house-model input=1000 output=10000")
    document = project.json("audit", "fork.jsonl", "first.jsonl")
    assert kinds(document) == [["loop"], []]
    assert [run["tokens"] for run in document["runs"]] == [330, 110]
    assert (document["tokens"], document["cost_usd"], document["copies"]) == (440, pytest.approx(0.8), 1)


def test_three_subagents_that_each_run_the_tests_are_not_a_loop(project):
    children = {f"s/subagents/agent-{n}.jsonl": turn(n, ["pytest"], isSidechain=True, agentId=n) for n in "xyz"}
    project.write({"s.jsonl": turn("a", ["ls"]), **children})
    document = project.json("audit", "s.jsonl", *children)
    assert (kinds(document), document["tokens"]) == ([[]] * 4, 440)


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ([EDIT], "call 1 changed code, and no known check ran after it"),
        ([bash("pytest"), EDIT], "the last passing check ran at call 1; call 2 changed code since"),
        ([EDIT, bash("pytest | tail", "1 failed in 1s")], "call 1 changed code, and the last check, at call 2, failed"),
        (
            [EDIT, bash("pytest || true")],
            "call 1 changed code, and the last check, at call 2, does not show that it passed",
        ),
        ([EDIT, bash("pytest"), bash("echo x >> README.md"), bash("git diff > fix.patch")], None),
        ([EDIT, bash("./tests/runtests.py cart"), bash("echo x > try_it.py"), bash("rm try_*.py")], None),
        ([bash("sed -i s/a/b/ cart.py && pytest")], None),
        ([EDIT | {"error": True}, bash("echo x > /tmp/try.py")], None),
        ([EDIT, {"tool": "Task", "input": {"prompt": "Test it"}}], None),
    ],
)
def test_unverified_done_says_why_the_work_is_unverified(project, calls, message):
    project.write({"run.jsonl": jsonl({"calls": calls, "final": "Done."})})
    (run,) = project.json("audit", "run.jsonl")["runs"]
    assert [it["message"] for it in run["findings"]] == ([message] if message else [])


def test_a_file_named_in_any_result_is_not_a_phantom_reference(project):
    calls = [bash("./generate > log.txt", "wrote src/api.ts")]
    project.write({"run.jsonl": jsonl({"calls": calls, "final": "I created api.ts and client.ts."})})
    (finding,) = project.json("audit", "run.jsonl")["runs"][0]["findings"]
    assert finding["kind"] == "phantom-reference" and "client.ts" in finding["message"]
