"""The report's environment, with the dashboard's templates and words added."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader

from driftctl.views.report import markup
from driftctl.views.wording import command_line


@cache
def environment() -> Environment:
    loader = ChoiceLoader([PackageLoader("driftctl.views.dashboard"), PackageLoader("driftctl.views.report")])
    made = markup.environment().overlay(loader=loader, auto_reload=False)
    made.filters = made.filters | {"command_line": _short_command, "from_home": _from_home}
    return made


def _from_home(path: Path | str) -> str:
    home = os.path.realpath(os.path.expanduser("~"))
    return f"~{str(path).removeprefix(home)}" if str(path).startswith(f"{home}/") else str(path)


def _short_command(words: Sequence[str]) -> str:
    """A folder that needs quotes stays whole, because a shell does not expand a tilde inside them."""
    line = command_line(words)
    if words[0] in ("-C", "--store") and line.startswith(start := f"driftctl {words[0]} {words[1]} "):
        return f"driftctl {words[0]} {_from_home(words[1])} {line.removeprefix(start)}"
    return line
