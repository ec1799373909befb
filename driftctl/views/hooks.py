"""The pre-commit hook: whether it is in place, and what to add where it cannot be written."""

from driftctl.views.documents import Document
from driftctl.views.terminal import Terminal
from driftctl.workflows.hooks import Hook, Owner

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
        "chained": hook.chained and str(hook.chained),
        "fault": hook.fault,
        "changed": hook.changed,
    }


def show_hook(terminal: Terminal, hook: Hook) -> None:
    if hook.fault:
        terminal.line(f"The hook {hook.file} checks nothing: {hook.fault}. Run `driftctl hooks install`.")
    elif hook.installed:
        terminal.line(f"The pre-commit hook is {'now ' if hook.changed else ''}installed: {hook.file}")
        if hook.chained:
            terminal.line(f"The hook that was there runs first. It is kept as {hook.chained.name}.")
    elif hook.owner and hook.lines:
        terminal.line(f"Not installed. {_REASONS[hook.owner]}, so driftctl writes nothing there.")
        terminal.line(f"Add this to {hook.file}{', under `repos:`' if hook.owner is Owner.FRAMEWORK else ''}:")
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
        terminal.line(f"{hook.file} runs driftctl, and is not driftctl's to change. Take that part out by hand.")
    if hook.chained:
        terminal.line(f"An earlier hook is left as {hook.chained}, because another has taken its place.")
