import click

from driftctl.agents.adapter import Scope
from driftctl.agents.install import global_installer, hook_status, installer
from driftctl.agents.install.clients import SETUPS, Target, global_target
from driftctl.cli.base import Group
from driftctl.cli.invocation import Invocation
from driftctl.precommit import install as git_hook
from driftctl.system.errors import DriftError, UsageError
from driftctl.views import hooks as views

agent_option = click.option("--agent", type=click.Choice(list(SETUPS)), help="Manage this client's hooks, not git's.")
global_option = click.option("--global", "is_global", is_flag=True, help="Manage the agent hooks for every repository.")


@click.group(
    cls=Group,
    examples=["driftctl hooks install --global", "driftctl hooks install", "driftctl hooks status"],
)
def hooks(app: Invocation) -> None:
    """Manage the hooks that monitor an agent or check every commit.

    An error in driftctl never blocks an agent or a commit. DRIFTCTL_OFF=1 turns every hook off.
    """


@hooks.command(
    examples=["driftctl hooks install", "driftctl hooks install --agent codex", "driftctl hooks install --global"]
)
@agent_option
@global_option
def install(app: Invocation, agent: str | None, is_global: bool) -> None:
    """Install the git pre-commit hook, or an agent's hooks.

    An existing pre-commit hook is kept, and runs first. If another tool manages the hooks, or their
    folder is committed or global, it writes nothing and prints what to add.

    With --agent it takes a first snapshot, adds the hooks to the client's settings in this project, and says what the
    client still needs.

    With --global it adds them to your own settings for that client, or for every client that it finds. They record
    each git repository that the setting hooks.exclude does not name, and no other folder.
    """
    if is_global:
        if app.store:
            raise UsageError("--store cannot be used with --global, because each repository has a store of its own.")
        results = global_installer.install(agent, app.terminal)
        app.report(lambda: views.global_document(results, agent), lambda it: views.show_global_install(it, results))
        app.exit_status = DriftError.exit_status if any(it.failed for it in results) else 0
    elif agent:
        result = installer.install(app.location, agent, app.configuration.settings, app.terminal)
        app.report(lambda: views.agent_document(result), lambda terminal: views.show_agent_installed(terminal, result))
    else:
        hook = git_hook.install(app.location, app.terminal)
        app.report(lambda: views.hook_document(hook), lambda terminal: views.show_hook(terminal, hook))


@hooks.command(
    examples=[
        "driftctl hooks uninstall",
        "driftctl hooks uninstall --agent gemini",
        "driftctl hooks uninstall --global",
    ]
)
@agent_option
@global_option
def uninstall(app: Invocation, agent: str | None, is_global: bool) -> None:
    """Remove driftctl's hooks, and leave the others as they were."""
    if is_global:
        results = global_installer.uninstall(agent, app.terminal)
        app.report(lambda: views.global_document(results, agent), lambda it: views.show_global_removal(it, results))
        app.exit_status = DriftError.exit_status if any(it.failed for it in results) else 0
    elif agent:
        result = installer.uninstall(app.location, agent, app.terminal)
        others = hook_status.installed_hooks(app.location.root, agent)
        remaining = [it for it in others if it.scope is not Scope.LOCAL and not it.skipped and not it.error]
        app.report(lambda: views.agent_document(result), lambda it: views.show_agent_removal(it, result, remaining))
    else:
        hook = git_hook.uninstall(app.location, app.terminal)
        app.report(lambda: views.hook_document(hook), lambda terminal: views.show_removal(terminal, hook))


@hooks.command(examples=["driftctl hooks status", "driftctl hooks status --agent pi"])
@agent_option
@global_option
def status(app: Invocation, agent: str | None, is_global: bool) -> None:
    """Show whether the hooks are installed, and can run."""
    agents = hook_status.installed_hooks(app.location.root, agent)
    if is_global:
        agents = [it for it in agents if it.scope is not Scope.LOCAL]
        agents = agents or ([hook_status.status(global_target(SETUPS[agent]))] if agent else [])
        app.report(lambda: views.global_document(agents, agent), lambda it: views.show_all_hooks(it, None, agents))
    elif agent:
        if all(it.skipped for it in agents):
            agents.insert(0, hook_status.status(Target(SETUPS[agent], Scope.LOCAL, app.location.root)))
        app.report(lambda: views.agent_document(agents[0]), lambda it: views.show_all_hooks(it, None, agents))
    else:
        hook = git_hook.status_if_any(app.location) if agents else git_hook.status(app.location)
        app.report(
            lambda: views.all_hooks_document(hook, agents),
            lambda terminal: views.show_all_hooks(terminal, hook, agents),
        )
