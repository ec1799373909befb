from contextlib import closing

import pytest

from driftctl.storage.index.index import Index
from driftctl.storage.index.search import fingerprint_terms


@pytest.fixture
def index(tmp_path):
    with closing(Index(tmp_path, "key")) as opened:
        add_in_bulk(opened, "a.py")
        yield opened


def add_in_bulk(index, path):
    index.search.put_in_bulk([(path, "blob", (1, fingerprint_terms([7]), "nname"))])


def paths_with(index, limit=5):
    return index.search.files_with_fingerprints([7], limit)[7]


def test_the_latest_files_come_first_however_they_were_indexed(index):
    index.search.put("b.py", "blob", 1, set(), {7, 8})
    add_in_bulk(index, "c.py")
    index.search.put("d.py", "blob", 1, set(), {7})
    assert index.search.files_with_fingerprints([7, 8, 9], 3) == {7: ["d.py", "c.py", "b.py"], 8: ["b.py"], 9: []}
    assert paths_with(index, 1) == ["d.py"]


def test_a_search_sees_what_another_process_has_indexed_since_the_last(index, tmp_path):
    assert paths_with(index) == ["a.py"]
    with closing(Index(tmp_path, "key")) as other:
        add_in_bulk(other, "b.py")
        assert paths_with(index) == ["b.py", "a.py"]
        other.search.put("a.py", "edited", 1, {7}, {8})
    assert paths_with(index) == ["b.py"]


def test_a_search_forgets_what_was_rolled_back(index):
    with index.analysis.rolled_back():
        add_in_bulk(index, "b.py")
        assert paths_with(index) == ["b.py", "a.py"]
    add_in_bulk(index, "c.py")
    assert paths_with(index) == ["c.py", "a.py"]
