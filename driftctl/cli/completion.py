import click
from click.shell_completion import get_completion_class

from driftctl.cli.base import Command
from driftctl.cli.invocation import Invocation


@click.command(cls=Command, examples=['eval "$(driftctl completion bash)"', "driftctl completion fish | source"])
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion_command(app: Invocation, shell: str) -> None:
    """Print a shell completion script."""
    completer = get_completion_class(shell)
    assert completer
    script = completer(click.get_current_context().find_root().command, {}, "driftctl", "_DRIFTCTL_COMPLETE").source()
    app.report(lambda: {"shell": shell, "script": script}, lambda terminal: terminal.raw(script.encode()))
