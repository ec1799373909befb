"""A store in format 1 is migrated in place, and its prompts get their work."""

import itertools
import json
import os
import signal
import subprocess
from contextlib import closing

import pytest

from driftctl.storage.database import Database
from driftctl.storage.journal.journal import Journal
from driftctl.storage.layout import FORMAT
from tests.storage.test_released_store import FIXTURES


@pytest.fixture
def store(project):
    """The released store, not yet opened."""
    subprocess.run(["tar", "xf", FIXTURES[0].with_suffix(".tar.xz")], cwd=project.base, check=True)
    return project.base / "stores/released"


def prompts(project, store, *words):
    return project.json("prompts", *words, "--store", store, "--repo", project.root)


def contents(store):
    with closing(Database(store / "journal.db", durable=False)) as db:
        tables = db.column("SELECT name FROM sqlite_master WHERE type = 'table'")
        schema = db.column("SELECT sql FROM sqlite_master")
        return db.version, schema, {name: db.rows(f"SELECT * FROM {name}") for name in tables}


def test_its_prompts_are_listed_with_their_steps_calls_findings_and_cost(project, store):
    first, second = prompts(project, store)["prompts"]

    assert (first["text"], first["steps"], first["cost_usd"]) == ("Validate addresses", [2, 3], 0.75)
    assert (second["task"], second["client"], second["files"]) == ("chat", "claude-code", ["retry.py"])
    assert second["checks"] == [{"command": "make", "outcome": "fail"}] * 3
    assert second["findings"] == [it["id"] for it in project.findings()] != []
    calls = prompts(project, store, 2)["prompt"]["calls"]
    assert [(it["summary"], it["step"]) for it in calls] == [("python generate.py", 4), *[("make", None)] * 3]
    assert json.loads((store / "store.json").read_text())["format"] == FORMAT
    project.ctl("undo", "--prompt", "last")
    assert not (project.root / "retry.py").exists()


def is_killed_while_opening(store, statement):
    """Open the journal in a process that is killed just before its nth statement, if it gets that far."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return bool(code)
    try:
        run, count = Database.rows, itertools.count()

        def run_or_die(*arguments):
            if next(count) == statement:
                os.kill(os.getpid(), signal.SIGKILL)
            return run(*arguments)

        Database.run = Database.rows = run_or_die
        Journal(store / "journal.db")
        os._exit(0)
    finally:
        os._exit(1)


def test_a_kill_before_any_statement_leaves_the_old_journal_or_the_new_one(store):
    originals = {it: it.read_bytes() for it in (*store.glob("journal.db*"), store / "store.json")}
    old = contents(store)
    Journal(store / "journal.db").db.close()
    new, versions = contents(store), set()

    for statement in itertools.count():
        for path, content in originals.items():
            path.write_bytes(content)
        if not is_killed_while_opening(store, statement):
            break
        left = contents(store)
        assert left in (old, new)
        versions.add((left[0], json.loads((store / "store.json").read_text())["format"]))
        Journal(store / "journal.db").db.close()
        assert contents(store) == new
    # A new journal never stands beside an old manifest, which would let an older release write to it.
    assert versions == {(1, 1), (1, FORMAT), (FORMAT, FORMAT)}


def test_a_damaged_journal_of_format_1_is_salvaged_with_its_prompts(project, store):
    with closing(Database(store / "journal.db", durable=False)) as db:
        page = db.value("SELECT rootpage FROM sqlite_master WHERE name = 'requests_by_session'")
        size = db.value("PRAGMA page_size")
    with (store / "journal.db").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    project.ctl("store", "repair", "--store", store, "--repo", project.root, status=None)

    listed = prompts(project, store)["prompts"]
    assert [(it["steps"], it["cost_usd"], len(it["checks"])) for it in listed] == [([2, 3], 0.75, 0), ([4], None, 3)]
