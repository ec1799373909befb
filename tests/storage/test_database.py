"""Losing index.db costs nothing. Losing journal.db costs labels and costs, and no step."""

from contextlib import closing

import pytest

from driftctl.storage.database import IN_MEMORY, Database, discard
from driftctl.storage.journal.journal import KeptJournal, open_journal
from tests.samples import PARSE_RATE, WRAP

PAGE = 4096
DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "garbage": lambda path: path.write_bytes(b"not a database" * 500),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: 3 * PAGE]),
    "corrupt pages": lambda path: path.write_bytes(path.read_bytes()[: 2 * PAGE].ljust(path.stat().st_size, b"\xff")),
}


@pytest.fixture
def recorded(project):
    project.step({"a.py": PARSE_RATE})
    project.step({"a.py": WRAP}, "-m", "wrapped", "--cost", "0.25")
    project.step({"a.py": PARSE_RATE})
    return project


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_index_is_rebuilt_with_equal_results(recorded, damage):
    before = recorded.json("log"), recorded.json("drift", "--all")
    assert before[1]["findings"]
    DAMAGE[damage](recorded.store / "index.db")
    assert (recorded.json("log"), recorded.json("drift", "--all")) == before


@pytest.mark.parametrize("damage", DAMAGE)
def test_steps_are_still_recorded_and_restored_without_the_journal(recorded, damage):
    DAMAGE[damage](recorded.store / "journal.db")
    assert recorded.step({"b": "b"})["step"] == 4
    recorded.ctl("restore", "--step", 2)
    assert recorded.read("a.py") == WRAP


def test_a_damaged_journal_is_set_aside_and_status_says_so(recorded):
    DAMAGE["garbage"](recorded.store / "journal.db")
    assert b"set aside" in recorded.ctl("log").stderr
    [kept] = recorded.store.glob("journal.damaged-*.db")
    assert kept.name in recorded.json("status")["degraded"][0]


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


def test_a_kept_journal_is_lent_to_one_user_at_a_time_and_not_after_its_file_is_replaced(tmp_path):
    with closing(KeptJournal(tmp_path)):
        with open_journal(tmp_path, durable=False) as kept, open_journal(tmp_path, durable=False) as other:
            assert other is not kept
        with open_journal(tmp_path, durable=False) as again, open_journal(tmp_path) as durable:
            assert again is kept and durable is not kept
        discard(tmp_path / "journal.db")
        with open_journal(tmp_path, durable=False) as fresh:
            assert fresh.identity != kept.identity


@pytest.mark.parametrize("count", [0, 1, 50, 149])
def test_insert_stores_every_row_in_order(count):
    rows = [(n, f"row {n}") for n in range(count)]
    with closing(Database(IN_MEMORY, durable=False)) as db:
        db.run("CREATE TABLE numbers (value INTEGER, name TEXT)")
        db.insert("INSERT INTO numbers", rows)
        assert db.rows("SELECT * FROM numbers ORDER BY rowid") == rows
