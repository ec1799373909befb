"""Shows whether the git hook and the agent hooks are installed, and what the user still has to do."""

from collections.abc import Sequence

from driftctl.agents.install.installer import AgentHooks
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
        "installed": hooks.installed,
        "path": str(hooks.file),
        "fault": hooks.error,
        "changed": hooks.changed,
        "baseline": hooks.baseline,
        "trust": hooks.setup.trust_hint if hooks.installed else None,
    }


def show_agent(terminal: Terminal, hooks: AgentHooks) -> None:
    title = hooks.setup.title
    if hooks.error:
        terminal.line(f"The hooks for {title} in {hooks.file} do not work: {hooks.error}")
    elif hooks.installed:
        terminal.line(f"The hooks for {title} are {'now ' if hooks.changed else ''}installed: {hooks.file}")
    else:
        command = f"driftctl hooks install --agent {hooks.agent}"
        terminal.line(f"The hooks for {title} are not installed. Add them with `{command}`.")


def show_agent_installed(terminal: Terminal, hooks: AgentHooks) -> None:
    show_agent(terminal, hooks)
    if hooks.baseline:
        terminal.line("The files as they are now are step 1, the baseline.")
    terminal.line(f"In the chat, `{hooks.setup.status_command}` shows the guard's status.")
    terminal.line(("Next: ", "bold"), hooks.setup.trust_hint)


def show_agent_removal(terminal: Terminal, hooks: AgentHooks) -> None:
    if hooks.changed:
        terminal.line(f"The hooks for {hooks.setup.title} are removed. A session that is open may still run them.")
    elif not hooks.installed:
        terminal.line(f"The hooks for {hooks.setup.title} are not installed, so nothing was changed.")
    if hooks.installed:
        terminal.line(f"{hooks.file} runs driftctl by a command that driftctl did not write. Take that out by hand.")


def all_hooks_document(hook: Hook | None, agents: Sequence[AgentHooks]) -> Document:
    return {**(hook_document(hook) if hook else {"installed": False}), "agents": [agent_document(it) for it in agents]}


def show_all_hooks(terminal: Terminal, hook: Hook | None, agents: Sequence[AgentHooks]) -> None:
    for hooks in agents:
        show_agent(terminal, hooks)
    if hook:
        show_hook(terminal, hook)
