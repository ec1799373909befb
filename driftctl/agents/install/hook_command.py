"""The command by which a client runs driftctl."""

import json
import re
import shlex
import sys
from collections.abc import Sequence

from driftctl.agents.install.clients import Setup

# `-m` and the `driftctl` script each import more than the rest of Python's start costs.
_START = "from driftctl.__main__ import main; main()"


def words(setup: Setup, options: Sequence[str]) -> list[str]:
    """-E and -P keep the project's own modules from being imported."""
    return [sys.executable, "-E", "-P", "-c", _START, "agent-event", setup.name, *options]


def warning(setup: Setup) -> str:
    return (
        "driftctl could not run, so the agent goes on unwatched. "
        f"Run `driftctl hooks install --agent {setup.name}` again, or take driftctl out of {setup.file}."
    )


def line(setup: Setup, options: Sequence[str]) -> str:
    """For a shell. It always succeeds, since 2 blocks a tool in every client, and 127 does in Gemini CLI."""
    # Gemini CLI expands $NAME in its settings, inside quotes too.
    command = shlex.join(words(setup, options)).replace("$", "$''")
    return f"{command} || echo {shlex.quote(json.dumps({'systemMessage': warning(setup)}))}"


def words_of(command: object) -> list[str] | None:
    """If `line` wrote it."""
    if not isinstance(command, str) or _START not in command:
        return None
    try:
        found = shlex.split(command)
    except ValueError:
        return None
    return found[:-3] if found[-3:-1] == ["||", "echo"] and found[3:6] == ["-c", _START, "agent-event"] else None


def runs_driftctl(text: str) -> bool:
    """By our line, or by one that the user wrote."""
    return bool(re.search(r"(?m)^(?![ \t]*(?:#|//)).*driftctl.*\bagent-event\b", text))
