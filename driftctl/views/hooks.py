"""Shows whether the git hook and the agent hooks are installed, and what the user still has to do."""

from collections.abc import Sequence

from driftctl.agents.adapter import Scope
from driftctl.agents.install.hook_status import AgentHooks
from driftctl.precommit.hooks_dir import Owner
from driftctl.precommit.install import Hook
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal

_REASONS = {
    Owner.HUSKY: "husky manages this project's hooks",
    Owner.LEFTHOOK: "lefthook manages this project's hooks",
    Owner.FRAMEWORK: "The pre-commit framework manages this project's hook",
    Owner.COMMITTED: "The hooks folder is committed",
    Owner.GLOBAL: "core.hooksPath is global, and serves all your repositories",
}


def hook_document(hook: Hook) -> Document:
    return {
        "installed": hook.installed,
        "path": str(hook.file),
        "owner": hook.owner,
        "add": None if hook.installed else hook.lines,
        "place": None if hook.installed else hook.place or None,
        "chained": hook.chained and str(hook.chained),
        "fault": hook.error,
        "changed": hook.changed,
    }


def show_hook(terminal: Terminal, hook: Hook) -> None:
    if hook.error:
        terminal.line(f"The hook {hook.file} checks nothing: {hook.error}. Run `driftctl hooks install`.")
    elif hook.installed:
        terminal.line(f"The pre-commit hook is {'now ' if hook.changed else ''}installed: {hook.file}")
        if hook.chained:
            terminal.line(f"The hook that was there runs first. It is kept as {hook.chained.name}.")
    elif hook.owner and hook.lines:
        terminal.line(f"Not installed. {_REASONS[hook.owner]}, so driftctl writes nothing there.")
        terminal.line(f"Add this to {hook.file}{hook.place and ', '}{hook.place}:")
        terminal.line()
        for line in hook.lines.splitlines():
            terminal.line(line)
    else:
        terminal.line("The pre-commit hook is not installed. Add it with `driftctl hooks install`.")


def show_removal(terminal: Terminal, hook: Hook) -> None:
    if hook.changed:
        terminal.line("The pre-commit hook is removed. Any hook that it ran is back in its place.")
    elif not hook.installed:
        terminal.line("The pre-commit hook is not installed, so nothing was changed.")
    if hook.installed:
        terminal.line(f"{hook.file} runs driftctl, but driftctl does not manage that file. Remove that part by hand.")
    if hook.chained:
        terminal.line(f"An earlier hook is left as {hook.chained}, because another has taken its place.")


def agent_document(hooks: AgentHooks) -> Document:
    return {
        "agent": hooks.agent,
        "scope": hooks.scope,
        "installed": hooks.installed,
        "path": str(hooks.file),
        "fault": hooks.error,
        "skipped": hooks.skipped,
        "changed": hooks.changed,
        "baseline": hooks.baseline,
        "trust": _next_step(hooks) if hooks.installed else None,
    }


def global_document(results: Sequence[AgentHooks], agent: str | None) -> Document:
    """With --agent, it also has that client's fields, as it does without --global."""
    named = agent_document(results[0]) if agent and results else {}
    return {"installed": any(it.installed for it in results), **named, "agents": list(map(agent_document, results))}


def show_agent(terminal: Terminal, hooks: AgentHooks) -> None:
    subject = _subject(hooks)
    if hooks.failed:
        terminal.line(f"{subject} could not be changed: {hooks.error}")
    elif hooks.error:
        terminal.line(f"{subject} in {hooks.file} do not work: {hooks.error}")
    elif hooks.installed:
        terminal.line(f"{subject} are {'now ' if hooks.changed else ''}installed: {hooks.file}")
    else:
        command = f"driftctl hooks install {'' if hooks.scope is Scope.LOCAL else '--global '}--agent {hooks.agent}"
        terminal.line(f"{subject} are not installed. Add them with `{command}`.")
    if hooks.skipped:
        terminal.line(f"  They record nothing here, because {hooks.skipped}.")


def show_agent_installed(terminal: Terminal, hooks: AgentHooks) -> None:
    show_agent(terminal, hooks)
    if hooks.baseline:
        terminal.line("The files as they are now are step 1, the baseline.")
    if hooks.setup.status_command:
        terminal.line(f"In the chat, `{hooks.setup.status_command}` shows the guard's status.")
    terminal.line(("Next: ", "bold"), _next_step(hooks))


def show_global_install(terminal: Terminal, results: Sequence[AgentHooks]) -> None:
    for hooks in results:
        show_agent(terminal, hooks)
        if not hooks.error:
            terminal.line(("  Next: ", "bold"), _next_step(hooks))
    if not all(it.error for it in results):
        terminal.line("They record each session that starts in a git repository, and no other.")
        terminal.line("To leave some out: ", ("driftctl config set hooks.exclude FOLDER,FOLDER", "cyan"))


def show_agent_removal(terminal: Terminal, hooks: AgentHooks, remaining: Sequence[AgentHooks] = ()) -> None:
    if hooks.changed:
        terminal.line(f"{_subject(hooks)} are removed. A session that is open may still run them.")
    elif not hooks.installed:
        terminal.line(f"{_subject(hooks)} are not installed, so nothing was changed.")
    if hooks.installed:
        terminal.line(f"{hooks.file} runs driftctl by a command that driftctl did not write. Take that out by hand.")
    for other in remaining:
        terminal.line(f"{_subject(other)} still record this project. The setting hooks.exclude leaves it out.")


def show_global_removal(terminal: Terminal, results: Sequence[AgentHooks]) -> None:
    for hooks in results:
        if hooks.failed:
            show_agent(terminal, hooks)
        elif hooks.scope is Scope.PLUGIN:
            terminal.line(f"{_subject(hooks)} are still installed. Remove the plugin with {hooks.setup.title} itself.")
        else:
            show_agent_removal(terminal, hooks)
    if not results:
        terminal.line("No global hooks are installed, so nothing was changed.")
    elif any(it.changed for it in results):
        terminal.line("What they recorded is kept. To delete it: ", ("driftctl store remove --all", "cyan"))


def all_hooks_document(hook: Hook | None, agents: Sequence[AgentHooks]) -> Document:
    return {**(hook_document(hook) if hook else {"installed": False}), "agents": [agent_document(it) for it in agents]}


def show_all_hooks(terminal: Terminal, hook: Hook | None, agents: Sequence[AgentHooks]) -> None:
    for hooks in agents:
        show_agent(terminal, hooks)
    if hook:
        show_hook(terminal, hook)
    elif not agents:
        terminal.line("No global hooks are installed. Add them with `driftctl hooks install --global`.")


def _subject(hooks: AgentHooks) -> str:
    return f"The {'' if hooks.scope is Scope.LOCAL else f'{hooks.scope} '}hooks for {hooks.setup.title}"


def _next_step(hooks: AgentHooks) -> str:
    setup = hooks.setup
    return setup.trust_hint if hooks.scope is Scope.LOCAL else setup.global_hint or f"Start {setup.title} again."
