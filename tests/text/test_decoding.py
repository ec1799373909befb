"""Goal, plan, settings and ignore files, as people save them."""

import pytest

from driftctl.text.decoding import read_text

SHORT = [".env*\n", "*.log\n", "*.log\n[0-9]*\n", "secrets/\n*~\n__*__/\n", "données/\n", "Größe ändern\n"]
TEXTS = [*SHORT, "# Goal\n\nDon’t touch “prices” – €5\n\n- [ ] Add tests\n", '[session]\ngap = "1h"\n']


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("text", TEXTS)
def test_each_encoding_gives_the_same_text(text, encoding):
    assert read_text(text.encode(encoding)) == read_text(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize(
    "raw", [b"build/\n\x81\x8d\n", "build/\n".encode("utf-16") + b"x", b"\xef\xbb\xbfbuild/\n\xe9", b"build/\n\0abcd\n"]
)
def test_stray_bytes_leave_the_rest_readable(raw):
    assert read_text(raw).startswith("build/\n")


def test_an_ignore_file_that_is_not_utf_8_gets_a_warning(project):
    project.write({".driftignore": "données/\n".encode() + b"# caf\xe9\n"})
    assert ".driftignore is not UTF-8" in project.error("snapshot", status=0)


def test_config_set_keeps_the_bytes_of_a_file_that_is_not_utf_8(project):
    file = project.home / ".config/driftctl/config.toml"
    file.parent.mkdir(parents=True)
    file.write_bytes(before := '[secrets]\npatterns = ["clé*"]\n'.encode() + b"# caf\xe9\n")

    assert "config.toml is not UTF-8" in project.error("config", "set", "session.gap", "1h", status=0)
    assert file.read_bytes().startswith(before) and b"1h" in (after := file.read_bytes())
    assert "Save it as UTF-8" in project.error("config", "set", "goal.file", "目標.md")
    assert file.read_bytes() == after
