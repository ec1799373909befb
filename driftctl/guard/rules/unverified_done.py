"""The rule for a saved run that changed code and shows no passing check afterwards."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from driftctl.model.calls import Outcome, RuleHit, Run, ToolUse
from driftctl.model.clients import CLIENTS
from driftctl.model.findings import Kind, Severity
from driftctl.system.paths import basename
from driftctl.toolcalls.call_summary import has_failed
from driftctl.toolcalls.effects import effects_of
from driftctl.toolcalls.file_names import SOURCE_EXTENSIONS, extension_of, holds_logic
from driftctl.toolcalls.tool_input import is_shell

_OUTSIDE_PROJECT = ("/tmp/", "/private/tmp/", "/var/tmp/", "/var/folders/", "/private/var/", "~", "$")
_TOOL_DIRS = ("/.git/", *(f"/{client.directory}/" for client in CLIENTS.values()))


def detect(run: Run, outcomes: Sequence[Outcome | None]) -> RuleHit | None:
    """`outcomes` has one entry for each call: None if the call ran no check."""
    calls = run.calls
    changed = _last_change(calls)
    if not changed or run.is_subagent or not run.ended_by_itself:
        return None
    # A call that both edits and checks is taken to do so in that order.
    since = [(n, it) for n, it in enumerate(outcomes, 1) if it and n >= changed]
    if any(it is Outcome.PASS for _, it in since) or any(map(_may_hide_a_check, calls[changed:])):
        return None
    passed = max((n for n, it in enumerate(outcomes, 1) if it is Outcome.PASS), default=0)
    if since:
        ending = "failed" if since[-1][1] is Outcome.FAIL else "does not show that it passed"
        message = f"call {changed} changed code, and the last check, at call {since[-1][0]}, {ending}"
    elif passed:
        message = f"the last passing check ran at call {passed}; call {changed} changed code since"
    else:
        message = f"call {changed} changed code, and no known check ran after it"
    return RuleHit(Kind.UNVERIFIED_DONE, Severity.NOTE, len(calls), message, changed)


def _last_change(calls: Sequence[ToolUse]) -> int:
    """Return the number of the last call that changed code, not counting files that the run later removed."""
    removed: list[str] = []
    for number, use in reversed(list(enumerate(calls, 1))):
        if use.cancelled:
            continue
        effects = effects_of(use.tool, use.input)
        removed += (name for it in effects.removed if (name := basename(it.rstrip("/"))) not in ("*", ".", ".."))
        for path in effects.written if effects.runs_after_writing or not has_failed(use) else ():
            is_gone = any(fnmatchcase(part, name) for name in removed for part in path.split("/")[-3:])
            if _is_code(path, is_shell(use.tool)) and not is_gone:
                return number
    return 0


def _is_code(path: str, by_shell: bool) -> bool:
    if not holds_logic(path) or path.startswith(_OUTSIDE_PROJECT) or any(it in path for it in _TOOL_DIRS):
        return False
    # A shell mostly writes programs that it builds and output that it keeps.
    return not by_shell or extension_of(path) in SOURCE_EXTENSIONS


def _may_hide_a_check(use: ToolUse) -> bool:
    return not use.cancelled and (use.in_background or effects_of(use.tool, use.input).delegates)
