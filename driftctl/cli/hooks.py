import click

from driftctl.agents.install import installer
from driftctl.agents.install.clients import SETUPS
from driftctl.cli.base import Group, with_invocation
from driftctl.cli.invocation import Invocation
from driftctl.precommit import install as git_hook
from driftctl.views.hooks import (
    agent_document,
    all_document,
    hook_document,
    show_agent,
    show_agent_installed,
    show_agent_removal,
    show_all,
    show_hook,
    show_removal,
)

agent_option = click.option(
    "--agent", type=click.Choice(list(SETUPS)), help="This client's hooks, and not git's pre-commit hook."
)


@click.group(
    cls=Group,
    examples=["driftctl hooks install --agent claude-code", "driftctl hooks install", "driftctl hooks status"],
)
def hooks() -> None:
    """Watch an agent as it works, or check every commit.

    A fault in driftctl never stops an agent or a commit. DRIFTCTL_OFF=1 switches every hook off.
    """


@hooks.command(examples=["driftctl hooks install", "driftctl hooks install --agent codex"])
@agent_option
@with_invocation
def install(app: Invocation, agent: str | None) -> None:
    """Install the git pre-commit hook, or an agent's hooks.

    A pre-commit hook that is there already is kept, and runs first. Where another tool manages the hooks, or their
    folder is committed or global, it writes nothing and prints what to add.

    With --agent it takes the baseline, adds the hooks to the client's settings in this project, and says what the
    client still needs.
    """
    if agent:
        ours = installer.install(app.location, agent, app.configuration.settings, app.terminal)
        app.report(lambda: agent_document(ours), lambda terminal: show_agent_installed(terminal, ours))
    else:
        hook = git_hook.install(app.location, app.terminal)
        app.report(lambda: hook_document(hook), lambda terminal: show_hook(terminal, hook))


@hooks.command(examples=["driftctl hooks uninstall", "driftctl hooks uninstall --agent gemini"])
@agent_option
@with_invocation
def uninstall(app: Invocation, agent: str | None) -> None:
    """Remove driftctl's hooks, and leave the others as they were."""
    if agent:
        ours = installer.uninstall(app.location, agent, app.terminal)
        app.report(lambda: agent_document(ours), lambda terminal: show_agent_removal(terminal, ours))
    else:
        hook = git_hook.uninstall(app.location, app.terminal)
        app.report(lambda: hook_document(hook), lambda terminal: show_removal(terminal, hook))


@hooks.command(examples=["driftctl hooks status", "driftctl hooks status --agent pi"])
@agent_option
@with_invocation
def status(app: Invocation, agent: str | None) -> None:
    """Say whether the hooks are installed, and can run."""
    if agent:
        ours = installer.status(app.location, agent)
        app.report(lambda: agent_document(ours), lambda terminal: show_agent(terminal, ours))
    else:
        agents = installer.installed(app.location)
        hook = git_hook.status_if_any(app.location) if agents else git_hook.status(app.location)
        app.report(lambda: all_document(hook, agents), lambda terminal: show_all(terminal, hook, agents))
