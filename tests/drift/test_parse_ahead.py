import json
import os
import subprocess
from contextlib import closing

import pytest

from driftctl.agents.hook import respond
from driftctl.config.settings import Settings
from driftctl.maintenance.idle import IdleWorker
from driftctl.project.open import open_project
from driftctl.record.snapshot import SnapshotOptions, take_snapshot
from driftctl.source import function_parser, source_cache
from driftctl.storage.database import Database
from driftctl.storage.location import locate
from tests.samples import PARSE_RATE, WRAP
from tests.sandbox import files_in


@pytest.fixture
def worker(project, monkeypatch):
    project.step({"rates.py": PARSE_RATE})
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    with closing(IdleWorker(locate(project.root), Settings())) as idle_worker:
        yield idle_worker


@pytest.fixture
def parsed(monkeypatch):
    texts, parse = [], function_parser.parse_outline
    monkeypatch.setattr(function_parser, "parse_outline", lambda *args: texts.append(args[1].decode()) or parse(*args))
    return texts


def parse_ahead(worker, paths):
    worker.parse_ahead.expect(paths)
    while worker.parse_ahead.paths:
        worker.idle_tick()


def snapshot(project):
    with open_project(locate(project.root)) as opened:
        return take_snapshot(opened, SnapshotOptions())


def test_a_saved_file_is_parsed_before_its_snapshot_and_not_stored(project, worker, parsed):
    stored = files_in(locate(project.root).store / "shadow.git")
    project.write({"rates.py": PARSE_RATE + WRAP})
    parse_ahead(worker, ["rates.py"])
    assert parsed == [PARSE_RATE, PARSE_RATE + WRAP]
    assert files_in(locate(project.root).store / "shadow.git") == stored

    assert not snapshot(project).pending and len(parsed) == 2


def test_a_file_that_changes_again_is_recorded_and_analyzed_as_it_is_then(project, worker):
    project.write({"rates.py": PARSE_RATE + "def guessed(): return 1\n"})
    parse_ahead(worker, ["rates.py"])
    project.write({"rates.py": PARSE_RATE + WRAP})
    snapshot(project)

    assert project.shadow("show", "HEAD:rates.py").decode() == PARSE_RATE + WRAP
    functions = project.json("diff", "--functions", 1, 2)["functions"]
    assert [it["after"]["name"] for it in functions] == ["wrap_words"]


def test_the_original_of_a_saved_copy_is_tokenized_before_its_snapshot(project, worker, monkeypatch):
    lexed, lex_file = [], source_cache.lex_file
    monkeypatch.setattr(source_cache, "lex_file", lambda text, syntax: lexed.append(text) or lex_file(text, syntax))
    monkeypatch.setattr("driftctl.drift.parse_ahead._SEARCH_SECONDS", 60)
    project.write({"copy.py": f"import os\n{PARSE_RATE}"})
    parse_ahead(worker, ["copy.py"])
    assert lexed[1:] == [PARSE_RATE]

    assert [it.kind for it in snapshot(project).findings] == ["code-repeated"] and len(lexed) == 2


def test_a_search_that_runs_out_of_time_changes_no_finding(project, worker, monkeypatch):
    monkeypatch.setattr("driftctl.drift.parse_ahead._SEARCH_SECONDS", 0)
    project.write({"copy.py": PARSE_RATE})
    parse_ahead(worker, ["copy.py"])
    assert [it.kind for it in snapshot(project).findings] == ["code-repeated"]


def test_the_index_is_checkpointed_between_requests(project, worker, tmp_path):
    def analyzed_without_the_log():
        # Another process has to copy it, because closing the file here would drop SQLite's locks.
        subprocess.run(["cp", locate(project.root).store / "analysis.db", tmp_path / "copy.db"], check=True)
        with closing(Database(tmp_path / "copy.db", durable=False)) as db:
            return db.get("analysed")

    project.write({"many.py": "".join(f"def f{n}(x):\n    return x + {n}\n" for n in range(300))})
    snapshot(project)
    assert analyzed_without_the_log() == 1
    worker.idle_tick()
    assert analyzed_without_the_log() == 2


def test_it_skips_what_could_block_it_and_stops_after_a_few_files(project, worker, parsed):
    os.mkfifo(project.root / "pipe.py")
    project.write({"large.py": WRAP * 1000, **{f"m{n}.py": f"N = {n}\n" for n in range(10)}})
    parse_ahead(worker, ["build.log", "pipe.py", "gone.py", "large.py", *(f"m{n}.py" for n in range(10))])
    assert parsed == ["N = 0\n", "N = 1\n", "N = 2\n"]

    worker.on_request()
    parse_ahead(worker, ["m9.py"])
    assert parsed[-1] == "N = 9\n"


@pytest.mark.parametrize(
    ("event", "tool", "expected"),
    [
        ("PostToolUse", "Read", ["rates.py"]),
        ("PreToolUse", "Edit", ["rates.py"]),
        ("PreToolUse", "Read", []),
        ("PostToolUse", "Edit", []),
    ],
)
def test_a_hook_names_the_file_that_may_be_edited_next(project, worker, event, tool, expected):
    call = {"tool_name": tool, "tool_use_id": "1", "tool_input": {"file_path": str(project.root / "rates.py")}}
    payload = {"hook_event_name": event, "session_id": "s", "cwd": str(project.root), **call}
    assert list(respond(["agent-event", "claude-code"], json.dumps(payload).encode()).next_edits) == expected
