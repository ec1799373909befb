import click

from driftctl.cli.base import Group, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.views.hooks import hook_document, show_hook, show_removal
from driftctl.workflows import hooks as git_hook


@click.group(cls=Group, examples=["driftctl hooks install", "driftctl hooks status"])
def hooks() -> None:
    """Check every commit before git makes it.

    Only an error stops a commit, and a fault in driftctl never does. DRIFTCTL_OFF=1 switches the check off.
    """


@hooks.command(examples=["driftctl hooks install"])
@with_invocation
def install(it: Invocation) -> None:
    """Install the git pre-commit hook.

    A hook that is there already is kept, and runs first. Where another tool manages the hooks, or their folder is
    committed or global, it writes nothing and prints what to add.
    """
    hook = git_hook.install(it.location, it.terminal)
    it.report(lambda: hook_document(hook), lambda terminal: show_hook(terminal, hook))


@hooks.command(examples=["driftctl hooks uninstall"])
@with_invocation
def uninstall(it: Invocation) -> None:
    """Remove the hook, and put back the one that it ran."""
    hook = git_hook.uninstall(it.location, it.terminal)
    it.report(lambda: hook_document(hook), lambda terminal: show_removal(terminal, hook))


@hooks.command(examples=["driftctl hooks status"])
@with_invocation
def status(it: Invocation) -> None:
    """Say whether the hook is installed, and can run."""
    hook = git_hook.status(it.location)
    it.report(lambda: hook_document(hook), lambda terminal: show_hook(terminal, hook))
