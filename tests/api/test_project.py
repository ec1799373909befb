"""`driftctl.Project`, which must agree with the commands."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import pytest

import driftctl

RATES = "def rate(country):\n    return 20\n"


def test_results_are_those_of_the_commands(project):
    api = driftctl.Project(project.root)
    project.write({"rates.py": RATES, ".env": "KEY=1\n"})
    first = api.snapshot("start", request="Fix the rates")
    assert (first.step, first.created, first.skipped) == (1, True, {".env": "may hold a secret"})
    for text in (RATES.replace("20", "21"), RATES):
        project.write({"rates.py": text})
        last = api.snapshot(cost=0.5)
    assert last.changes == (driftctl.Change(path="rates.py", status="modified"),)
    assert list(last.findings) == api.findings(kind="file-reverted") != []
    assert json.loads(json.dumps([asdict(it) for it in api.findings(all=True)])) == project.findings(state=None)
    tree = api.tree()
    assert tree.goal == "Fix the rates"
    assert [(it.step, it.dead) for it in tree.steps] == [
        (it["step"], it["dead"]) for it in project.json("drift", "tree")["steps"]
    ]


def test_files_and_functions_are_restored_by_paths_relative_to_the_root(project, monkeypatch):
    project.write({"src/rates.py": RATES})
    api = driftctl.Project(project.root)
    api.snapshot()
    monkeypatch.chdir(project.root / "src")
    project.write({"src/rates.py": "LOST = True\n", "new.txt": "mine\n"})
    assert api.show(1, "src/rates.py") == api.show("last", project.root / "src/rates.py") == RATES.encode()
    assert api.show(1, function="rate").strip() == RATES.strip().encode()
    assert api.restore(1, delete=True, dry_run=True).step is None
    api.restore(1, function="rate")
    assert "LOST" in project.read("src/rates.py") and RATES in project.read("src/rates.py")
    done = api.restore(1)
    assert (project.read("src/rates.py"), done.spared) == (RATES, ("new.txt",))
    assert b"LOST" in api.show(done.backup, Path("src/rates.py"))


def test_a_restore_says_what_it_replaced(project, caplog):
    project.write({"rates.py": RATES})
    api = driftctl.Project(project.root)
    api.snapshot()
    project.write({"rates.py": RATES.replace("return", "return 2 *")})

    assert api.restore(1, function="rate", dry_run=True).replaced == "rate"
    api.restore(1)
    assert "overwrites your own later edits to rates.py" in caplog.text


def test_failures_raise_drift_error(project):
    api = driftctl.Project(project.root)
    with pytest.raises(driftctl.DriftError, match="Nothing is recorded"):
        api.findings()
    api.snapshot()
    for attempt, kind, words in (
        (lambda: driftctl.Project("gone"), driftctl.DriftError, "not a folder"),
        (lambda: api.show(9, "a"), driftctl.DriftError, "no step 9"),
        (lambda: api.restore(1, "../outside"), driftctl.DriftError, "not in the project"),
        (lambda: api.restore(1, ""), driftctl.DriftError, "empty path"),
        (lambda: api.snapshot("last"), driftctl.UsageError, "label"),
        (lambda: api.snapshot(cost=float("nan")), driftctl.UsageError, "from 0 up"),
        (lambda: api.findings(kind="lop"), driftctl.UsageError, "Did you mean loop"),
    ):
        with pytest.raises(kind, match=words):
            attempt()


def test_threads_share_a_project(project):
    api = driftctl.Project()
    api.snapshot()

    def work(number):
        project.write({f"{number}.txt": f"{number}\n"})
        return api.show(api.snapshot().step, f"{number}.txt")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [b"0\n", b"1\n", b"2\n", b"3\n"]


def test_the_examples_in_the_manual_print_what_it_says(project):
    """The examples form one program, whose output is the `text` blocks. tests/clients runs the SDK example."""
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    blocks = re.findall(r"(?ms)^```(python|text)\n(.*?)^```", page)
    program, printed = (
        "".join(it for kind, it in blocks if kind == wanted and "_sdk" not in it) for wanted in ("python", "text")
    )
    assert printed and project.run(sys.executable, "-c", program).stdout.decode() == printed


def test_restore_reports_the_imports_of_a_deleted_module(project):
    project.step({"app.ts": "export {};\n"})
    project.step({"app.ts": 'import { a, b } from "./lib/a";\n', "lib/a.ts": "export let a, b;\n"})
    done = driftctl.Project(project.root).restore(1, "lib", delete=True)
    assert done.broken_imports == (
        driftctl.BrokenImport(path="app.ts", line=1, module="./lib/a", name=None, origin="lib/a.ts"),
    )


def test_blame_and_grep_are_those_of_the_commands(project):
    project.step({"rates.py": RATES}, "--request", "Fix the rates")
    project.step({"rates.py": RATES.replace("20", "21")})
    api = driftctl.Project(project.root)
    assert [asdict(it) for it in api.blame("rates.py")] == project.json("blame", "rates.py")["lines"]
    assert [(it.line, it.step, it.prompt) for it in api.blame("rates.py", lines=(2, 2))] == [(2, 2, 1)]
    assert [asdict(it) for it in api.grep("return")] == project.json("grep", "return")["matches"]
    assert [it.text for it in api.grep(re.compile("RETURN", re.I), "rates.py", gone=True)] == ["    return 20"]
    with pytest.raises(driftctl.UsageError, match="not a regular expression"):
        api.grep("(")


def test_an_agent_under_a_brake_has_a_prompt_for_each_request_of_its_snapshots(project):
    api, brake = driftctl.Project(project.root), driftctl.brake("writer")
    write = brake.tool(lambda name: project.write({name: RATES}))
    for name, cost in (("a.py", 0.25), ("b.py", 0.5)):
        with brake.task():
            api.snapshot(task="writer", request=f"Write {name}")
            write(name)
            api.snapshot(task="writer", cost=cost)
            api.snapshot(task="writer", cost=1)
    prompts = [(it["text"], it["files"], it["cost_usd"]) for it in project.json("prompts")["prompts"]]
    assert prompts == [("Write a.py", ["a.py"], 1.25), ("Write b.py", ["b.py"], 1.5)]


def test_prompts_are_listed_diffed_and_undone(project):
    api = driftctl.Project(project.root)
    project.write({"rates.py": "RATE = 20\n"})
    api.snapshot(request="Raise the rate")
    project.write({"rates.py": "RATE = 21\n"})
    api.snapshot(cost=0.25)
    api.snapshot(request="Add rounding")
    project.write({"rounding.py": "DIGITS = 2\n"})
    api.snapshot()
    first, second = api.prompts()
    assert (first.text, first.steps, first.files, first.cost_usd) == ("Raise the rate", (2,), ("rates.py",), 0.25)
    assert api.prompts("rounding.py") == api.prompts(limit=1) == [second] == [api.prompt()]
    assert [it.prompt for it in api.tree().steps] == [None, 1, 2]
    assert b"+RATE = 21" in api.diff(prompt=1) and b"DIGITS" not in api.diff(prompt=1)
    assert [it.path for it in api.undo(prompt=1).changes] == ["rates.py"]
    assert (project.read("rates.py"), project.read("rounding.py")) == ("RATE = 20\n", "DIGITS = 2\n")
    assert [it.status for it in api.undo(3, dry_run=True).changes] == ["deleted"]
    with pytest.raises(driftctl.UsageError):
        api.undo()
    with pytest.raises(driftctl.DriftError, match="no prompt 7"):
        api.prompt(7)
