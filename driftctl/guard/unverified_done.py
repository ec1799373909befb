"""A finished run changed code, and its transcript shows no check that passed afterwards."""

from collections.abc import Sequence

from driftctl.guard.effects import effects_of
from driftctl.guard.evidence import voids_a_check
from driftctl.guard.observe import has_failed
from driftctl.guard.tools import command_of
from driftctl.model.activity import Run, ToolUse
from driftctl.model.alarms import Alarm
from driftctl.model.checks import Outcome
from driftctl.model.finding import Kind, Severity

_ELSEWHERE = ("/tmp/", "/private/tmp/", "/var/", "/private/var/", "~", "$")
_CLIENTS_OWN = ("/.claude/", "/.codex/", "/.gemini/", "/.pi/", "/.git/")
_CAPTURED = ("txt", "out", "err", "diff", "patch", "bak", "orig", "tmp", "json")


def detect(run: Run, outcomes: Sequence[Outcome | None]) -> Alarm | None:
    """`outcomes` has one entry for each call: None where it was no check."""
    calls = run.calls
    changed = next((n for n in range(len(calls), 0, -1) if _changes_code(calls[n - 1])), 0)
    if not changed or run.is_subagent or not run.ended_by_itself:
        return None
    # A call that both edits and checks is taken to do so in that order.
    since = [(n, it) for n, it in enumerate(outcomes, 1) if it and n >= changed]
    if any(it is Outcome.PASS for _, it in since) or any(map(_may_hide_a_check, calls[changed:])):
        return None
    passed = max((n for n, it in enumerate(outcomes, 1) if it is Outcome.PASS), default=0)
    if since:
        ending = "failed" if since[-1][1] is Outcome.FAIL else "does not show that it passed"
        fact = f"call {changed} changed code, and the last check, at call {since[-1][0]}, {ending}"
    elif passed:
        fact = f"the last passing check ran at call {passed}; call {changed} changed code since"
    else:
        fact = f"call {changed} changed code, and no check ran after it"
    return Alarm(Kind.UNVERIFIED_DONE, Severity.NOTE, len(calls), fact, changed)


def _changes_code(use: ToolUse) -> bool:
    effects = effects_of(use.tool, use.input)
    if use.cancelled or (has_failed(use) and not effects.goes_on):
        return False
    paths = [
        path
        for path in effects.written
        if voids_a_check(path) and not path.startswith(_ELSEWHERE) and not any(it in path for it in _CLIENTS_OWN)
    ]
    if command_of(use.tool, use.input) is None:
        return bool(paths)
    # A shell mostly writes programs that it builds and output that it keeps.
    return any("." in name[1:] and not name.endswith(_CAPTURED) for name in (it.rpartition("/")[2] for it in paths))


def _may_hide_a_check(use: ToolUse) -> bool:
    return not use.cancelled and (use.in_background or effects_of(use.tool, use.input).delegates)
