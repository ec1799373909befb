"""The command by which a client runs driftctl."""

import json
import re
import shlex
import sys
from collections.abc import Sequence

from driftctl.agents.adapter import HookSetup, Scope, load_adapter
from driftctl.agents.install.clients import Target
from driftctl.model.agent_events import Verdict

# The imports of `-m`, or of the `driftctl` script, would take longer than the rest of Python's startup.
_ENTRY_POINT = "from driftctl.__main__ import main; main()"


def argv(target: Target, options: Sequence[str]) -> list[str]:
    """Return the command's arguments. -E and -P keep the project's own modules from being imported."""
    scope = [] if target.scope is Scope.LOCAL else ["--scope", target.scope.value]
    return [sys.executable, "-E", "-P", "-c", _ENTRY_POINT, "agent-event", target.setup.name, *scope, *options]


def warning(target: Target) -> str:
    file = target.setup.file if target.scope is Scope.LOCAL else f"your {target.setup.user_file}"
    return (
        "driftctl could not run, so the agent goes on unwatched. "
        f"Run `{target.install_command}` again, or take driftctl out of {file}."
    )


def shell_line(target: Target, options: Sequence[str]) -> str:
    """Return a line that always succeeds, since status 2 blocks a tool in every client, and 127 does in Gemini CLI."""
    # Gemini CLI expands $NAME in its settings, inside quotes too.
    command = shlex.join(argv(target, options)).replace("$", "$''")
    return f"{command} || {notice_command(target.setup, warning(target))}"


def notice_command(setup: HookSetup, message: str) -> str:
    """Return a command that succeeds, and shows the user a message if the client has a way to."""
    reply = load_adapter(setup.name).reply({"hook_event_name": ""}, Verdict(notice=message))
    return f"echo {shlex.quote(json.dumps(reply))}" if reply else "true"


def parse_argv(command: str) -> list[str] | None:
    """Return the arguments of a line that `shell_line` wrote, or None for any other command."""
    if _ENTRY_POINT not in command:
        return None
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    ending = 3 if words[-3:-1] == ["||", "echo"] else 2 if words[-2:] == ["||", "true"] else 0
    return words[:-ending] if ending and words[3:6] == ["-c", _ENTRY_POINT, "agent-event"] else None


def scopes_in(text: str) -> set[Scope]:
    """Return the scope of each command in the text that runs our hook, written by us or by the user."""
    lines = re.findall(r"(?m)^(?![ \t]*(?:#|//)).*driftctl.*\bagent-event\b.*", text)
    named = (re.search(r"--scope\W+(global|plugin)\b", line) for line in lines)
    return {Scope(it[1]) if it else Scope.LOCAL for it in named}
