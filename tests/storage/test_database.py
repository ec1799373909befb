"""Losing index.db costs nothing. Losing journal.db costs labels and costs, and no step."""

import pytest

from driftctl.storage.database import Database
from tests.samples import PARSE_RATE, WRAP

PAGE = 4096
MISHAPS = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "garbage": lambda path: path.write_bytes(b"not a database" * 500),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: 3 * PAGE]),
    "rotten within": lambda path: path.write_bytes(path.read_bytes()[: 2 * PAGE].ljust(path.stat().st_size, b"\xff")),
}


@pytest.fixture
def worked(project):
    project.step({"a.py": PARSE_RATE})
    project.step({"a.py": WRAP}, "-m", "wrapped", "--cost", "0.25")
    project.step({"a.py": PARSE_RATE})
    return project


@pytest.mark.parametrize("mishap", MISHAPS)
def test_the_index_is_rebuilt_with_equal_results(worked, mishap):
    before = worked.json("log"), worked.json("drift", "--all")
    assert before[1]["findings"]
    MISHAPS[mishap](worked.store / "index.db")
    assert (worked.json("log"), worked.json("drift", "--all")) == before


@pytest.mark.parametrize("mishap", MISHAPS)
def test_steps_are_still_recorded_and_restored_without_the_journal(worked, mishap):
    MISHAPS[mishap](worked.store / "journal.db")
    assert worked.step({"b": "b"})["step"] == 4
    worked.ctl("restore", "--step", 2)
    assert worked.read("a.py") == WRAP


def test_a_damaged_journal_is_set_aside_and_status_says_so(worked):
    MISHAPS["garbage"](worked.store / "journal.db")
    assert b"set aside" in worked.ctl("log").stderr
    [kept] = worked.store.glob("journal.damaged-*.db")
    assert kept.name in worked.json("status")["degraded"][0]


def test_a_failed_inner_transaction_keeps_the_outer_ones_work(tmp_path):
    db = Database(tmp_path / "test.db", durable=False)
    db.create("")
    with db.transaction():
        db.put("outer", 1)
        with pytest.raises(ZeroDivisionError), db.transaction():
            db.put("inner", 1)
            raise ZeroDivisionError
    assert (db.get("outer"), db.get("inner")) == (1, None)
    db.close()
