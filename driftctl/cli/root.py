"""The `driftctl` command, and the one place where a failure becomes a message and an exit status."""

import errno
import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from driftctl import __version__
from driftctl.cli.base import Group
from driftctl.cli.invocation import Invocation
from driftctl.system.errors import DriftError, retry_once
from driftctl.text.suggestions import did_you_mean
from driftctl.views.terminal import Terminal, silence

_SECTIONS = {
    "Every day": ("snapshot", "prompts", "drift", "diff", "undo", "restore", "status"),
    "Look back": ("log", "show", "blame", "grep", "trace", "bisect", "report", "dashboard", "brief"),
    "Set up": ("hooks", "goal", "guard", "check", "config"),
    "Record in other ways": ("run", "watch", "replay", "audit", "proxy", "approve", "deny"),
    "Plumbing": ("alerts", "export", "store", "daemon", "completion", "agent-event"),
}
COMMANDS = tuple(name for names in _SECTIONS.values() for name in names)
_MODULES = {"agent-event": "agent_event", "deny": "approve"}
_HINTS = {"help": "Use `driftctl --help`.", "init": "There is nothing to set up: start with `driftctl snapshot`."}


class _Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            members = vars(importlib.import_module(f"driftctl.cli.{_MODULES.get(cmd_name, cmd_name)}")).values()
            return next(it for it in members if isinstance(it, click.Command) and it.name == cmd_name)
        if ctx.resilient_parsing:
            return None
        hint = f" {_HINTS[cmd_name]}" if cmd_name in _HINTS else did_you_mean(cmd_name, COMMANDS)
        raise click.UsageError(f"There is no command {cmd_name!r}.{hint}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in _SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl([(f"{it.name:<{width}}", it.get_short_help_str(200)) for it in commands])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except BrokenPipeError:  # From --help or --version.
            ctx.exit()

    def invoke(self, ctx: click.Context) -> None:
        # click would turn a closed pipe into exit status 1, which means findings.
        with suppress(BrokenPipeError):
            super().invoke(ctx)


@click.group(
    "driftctl",
    cls=_Root,
    context_settings={"help_option_names": ["-h", "--help"]},
    examples=[
        "driftctl replay --agent claude-code",
        "driftctl hooks install --global",
        "driftctl snapshot",
        "driftctl prompts",
        "driftctl drift tree",
        "driftctl undo --prompt last",
    ],
)
@click.version_option(__version__, message="driftctl %(version)s")
def root(app: Invocation) -> None:
    """Snapshot a coding agent's work, see where it drifted, and restore what was lost.

    A STEP is a number; `last` or `last~N`; `prompt` or `prompt~N`, the files when a prompt was given; `green`, the
    latest step on which a check passed; or a label given with `snapshot -m`.

    A PATH is literal, never a glob, and relative to the current folder. `:/PATH` starts at the project's root.
    """


def run(arguments: Sequence[str], attempt: str | None = None, terminal: Terminal | None = None) -> int:
    app = Invocation(attempt, terminal)
    try:
        retry_once(lambda: root.main(list(arguments), "driftctl", standalone_mode=False, obj=app))
        sys.stdout.flush()
    except BrokenPipeError:
        silence(sys.stdout)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "driftctl"
        return _fail(app, f"{error.format_message()}\nSee `{path} --help`.", 2)
    except (click.Abort, KeyboardInterrupt):
        return _fail(app, "Interrupted.", 130)
    except Exception as error:
        if os.environ.get("DRIFTCTL_DEBUG"):
            raise
        return _fail(app, _error_message(error), error.exit_status if isinstance(error, DriftError) else 3)
    finally:
        app.terminal.end_progress()
    return app.exit_status


def _error_message(error: Exception) -> str:
    if isinstance(error, DriftError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        name = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, (str, bytes, os.PathLike)) else ""
        return f"{name}{error.strerror}." + (" Free some space, and try again." if error.errno == errno.ENOSPC else "")
    return f"Internal error: {error!r}\nSet DRIFTCTL_DEBUG=1 to see where it happened."


def _fail(app: Invocation, message: str, status: int) -> int:
    try:
        sys.stdout.flush()
    except OSError:
        silence(sys.stdout)
    with suppress(OSError):
        app.terminal.say(f"driftctl: {message}")
    return status
