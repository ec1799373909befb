"""The command by which a client runs driftctl."""

import json
import re
import shlex
import sys
from collections.abc import Sequence

from driftctl.agents.adapter import HookSetup

# The imports of `-m`, or of the `driftctl` script, would take longer than the rest of Python's startup.
_ENTRY_POINT = "from driftctl.__main__ import main; main()"


def argv(setup: HookSetup, options: Sequence[str]) -> list[str]:
    """Return the command's arguments. -E and -P keep the project's own modules from being imported."""
    return [sys.executable, "-E", "-P", "-c", _ENTRY_POINT, "agent-event", setup.name, *options]


def warning(setup: HookSetup) -> str:
    return (
        "driftctl could not run, so the agent goes on unwatched. "
        f"Run `driftctl hooks install --agent {setup.name}` again, or take driftctl out of {setup.file}."
    )


def shell_line(setup: HookSetup, options: Sequence[str]) -> str:
    """Return a line that always succeeds, since status 2 blocks a tool in every client, and 127 does in Gemini CLI."""
    # Gemini CLI expands $NAME in its settings, inside quotes too.
    command = shlex.join(argv(setup, options)).replace("$", "$''")
    return f"{command} || echo {shlex.quote(json.dumps({'systemMessage': warning(setup)}))}"


def parse_argv(command: str) -> list[str] | None:
    """Return the arguments of a line that `shell_line` wrote, or None for any other command."""
    if _ENTRY_POINT not in command:
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    return words[:-3] if words[-3:-1] == ["||", "echo"] and words[3:6] == ["-c", _ENTRY_POINT, "agent-event"] else None


def runs_driftctl(text: str) -> bool:
    """Return whether the text has a command that runs our hook, written by us or by the user."""
    return bool(re.search(r"(?m)^(?![ \t]*(?:#|//)).*driftctl.*\bagent-event\b", text))
