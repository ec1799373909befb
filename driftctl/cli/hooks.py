import click

from driftctl.agents.install import installer
from driftctl.agents.install.clients import SETUPS
from driftctl.cli.base import Group
from driftctl.cli.invocation import Invocation
from driftctl.precommit import install as git_hook
from driftctl.views import hooks as views

agent_option = click.option("--agent", type=click.Choice(list(SETUPS)), help="Manage this client's hooks, not git's.")


@click.group(
    cls=Group,
    examples=["driftctl hooks install --agent claude-code", "driftctl hooks install", "driftctl hooks status"],
)
def hooks(app: Invocation) -> None:
    """Manage the hooks that monitor an agent or check every commit.

    An error in driftctl never blocks an agent or a commit. DRIFTCTL_OFF=1 turns every hook off.
    """


@hooks.command(examples=["driftctl hooks install", "driftctl hooks install --agent codex"])
@agent_option
def install(app: Invocation, agent: str | None) -> None:
    """Install the git pre-commit hook, or an agent's hooks.

    An existing pre-commit hook is kept, and runs first. If another tool manages the hooks, or their
    folder is committed or global, it writes nothing and prints what to add.

    With --agent it takes a first snapshot, adds the hooks to the client's settings in this project, and says what the
    client still needs.
    """
    if agent:
        result = installer.install(app.location, agent, app.configuration.settings, app.terminal)
        app.report(lambda: views.agent_document(result), lambda terminal: views.show_agent_installed(terminal, result))
    else:
        hook = git_hook.install(app.location, app.terminal)
        app.report(lambda: views.hook_document(hook), lambda terminal: views.show_hook(terminal, hook))


@hooks.command(examples=["driftctl hooks uninstall", "driftctl hooks uninstall --agent gemini"])
@agent_option
def uninstall(app: Invocation, agent: str | None) -> None:
    """Remove driftctl's hooks, and leave the others as they were."""
    if agent:
        result = installer.uninstall(app.location, agent, app.terminal)
        app.report(lambda: views.agent_document(result), lambda terminal: views.show_agent_removal(terminal, result))
    else:
        hook = git_hook.uninstall(app.location, app.terminal)
        app.report(lambda: views.hook_document(hook), lambda terminal: views.show_removal(terminal, hook))


@hooks.command(examples=["driftctl hooks status", "driftctl hooks status --agent pi"])
@agent_option
def status(app: Invocation, agent: str | None) -> None:
    """Show whether the hooks are installed, and can run."""
    if agent:
        result = installer.status(app.location, agent)
        app.report(lambda: views.agent_document(result), lambda terminal: views.show_agent(terminal, result))
    else:
        agents = installer.installed_hooks(app.location)
        hook = git_hook.status_if_any(app.location) if agents else git_hook.status(app.location)
        app.report(
            lambda: views.all_hooks_document(hook, agents),
            lambda terminal: views.show_all_hooks(terminal, hook, agents),
        )
