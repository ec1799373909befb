"""Damaged loose objects in a shadow repository that stays open, as it does in the daemon."""

import zlib

import pytest

from driftctl.model.steps import REGULAR, Entry
from driftctl.storage.shadow import repository
from driftctl.system.errors import DriftError

WRONG_HASH = zlib.compress(b"tree 1\0x")
IMPOSSIBLE_SIZE = zlib.compress(b"tree 99999999999999\0x")


@pytest.mark.parametrize("batch_size", [1, 1000])
@pytest.mark.parametrize(
    "content",
    [b"", zlib.compress(b"tree 1\0x")[:-6], zlib.compress(b"tree 1\0x"), zlib.compress(b"tree 99999999999999\0x")],
)
def test_a_tree_damaged_after_it_was_read_is_reported_and_written_again(tmp_path, batch_size, content):
    repository.create(path := tmp_path / "shadow.git")
    writer = repository.Shadow(path)
    files = {"a": Entry(writer.write_blob(b"a"), REGULAR)}
    tree = writer.write_tree(None, files)
    shadow = repository.Shadow(path)
    assert shadow.files(tree) == files
    loose = path / "objects" / tree[:2] / tree[2:]
    loose.unlink()
    loose.write_bytes(content)
    with pytest.raises(DriftError, match="damaged"):
        shadow.files(tree)
    with shadow.writing(batch_size):
        shadow.write_tree(None, files)
    assert repository.Shadow(path).files(tree) == files
