import re
from pathlib import Path

import pytest

from driftctl.config.settings import SETTINGS
from driftctl.model.findings import Kind
from man import generate, settings

CHECKOUT = Path(__file__).parents[2]
COMMANDS = [context.command_path for context in generate.contexts()]


def page(name):
    return (CHECKOUT / "docs" / name).read_text(encoding="utf-8")


def test_the_man_pages_are_current():
    written = {file.name: file.read_text() for file in generate.FOLDER.iterdir()}

    assert written == generate.pages(), "Run `make man`."


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_of_the_command(project, command):
    text = project.text(*command.split()[1:], "--help")

    examples = re.search(r"^Examples?:\n(.+)", text, re.MULTILINE | re.DOTALL)
    assert examples and command in examples[1]


def test_the_docs_name_every_command():
    text = page("commands.md")

    assert [it for it in COMMANDS[1:] if not re.search(rf"`{it.removeprefix('driftctl ')}[ `]", text)] == []


def test_the_docs_name_every_setting():
    text = page("settings.md")

    assert text == settings.page(), "Run `make man`."
    assert [key for key in SETTINGS if not key.startswith("rules.") and f"`{key}`" not in text] == []


def test_the_docs_name_every_kind_of_finding():
    text = page("findings.md")

    assert [kind for kind in Kind if f"`{kind}`" not in text] == []


def test_links_between_pages_are_not_broken():
    broken = []
    for file in (CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", file.read_text(encoding="utf-8")):
            target = file.parent / name if name else file
            headings = (
                re.findall(r"(?m)^#+ (.+)", target.read_text(encoding="utf-8")) if anchor and target.exists() else []
            )
            if not target.exists() or (anchor and anchor not in map(as_anchor, headings)):
                broken.append((file.name, name, anchor))

    assert broken == []


def as_anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
