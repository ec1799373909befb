import pytest

from driftctl.source.modules.syntax import has_word


@pytest.mark.parametrize("raw", [b"os", b"os.path", b"import os", b"cost = os\n", b"osos os"])
def test_a_whole_word_is_found_anywhere_in_a_file(raw):
    assert has_word(raw, "os")


@pytest.mark.parametrize("raw", [b"", b"cost", b"os_name", b"$os", b"os2 macos", b"OS"])
def test_part_of_a_longer_name_is_not_the_word(raw):
    assert not has_word(raw, "os")
