"""Formats the brief as plain text. Each section has a budget, so the size is bounded for any history."""

from collections.abc import Iterable, Sequence

from driftctl.guard.brief import Brief, Loss, PastSession
from driftctl.model.findings import Finding
from driftctl.model.goal import Goal
from driftctl.runner.results import check_text, green_text
from driftctl.system.paths import command_line
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted, shortened
from driftctl.text.redaction import redact

# The sections' budgets in UTF-8 bytes. With its headings, the brief stays under 8,000 bytes and characters.
_GOAL, _SESSIONS, _LOST, _FLAGGED, _NEXT = 1500, 1100, 2200, 1300, 1400
_MAX_COMMAND = 400
_MAX_NAMES = 8


def brief_lines(brief: Brief) -> list[str]:
    """Return the lines. Users' text never starts a line, so it cannot pass for a heading."""
    sections = {
        "Goal": _goal(brief.goal) if brief.goal else ["None is set. `driftctl goal set TEXT` sets one."],
        "Past sessions, latest first": _fit(map(_session, brief.sessions), _SESSIONS, brief.total_sessions),
        "Lost: get these back rather than write them again": _fit(map(_loss, brief.lost), _LOST, brief.total_lost),
        "Flagged lately": _fit(map(_finding, brief.flagged), _FLAGGED, brief.total_flagged),
        "Next": _next(brief),
    }
    lines = [f"# Brief at step {brief.step}"]
    for heading, body in sections.items():
        lines += ["", f"## {heading}", *(body or ["Nothing."])]
    return lines


def _goal(goal: Goal) -> list[str]:
    parts = {"Scope": goal.scope, "Done when": goal.done_when, "Not part of the task": goal.not_part}
    lines = [f"From {clip(goal.source, 60)}: {clip(goal.text, 600)}"]
    lines += [f"{name}: {clip('; '.join(values), 220)}" for name, values in parts.items() if values]
    if goal.requirements:
        lines.append(f"Requirements: {sum(it.done for it in goal.requirements):,} of {len(goal.requirements):,} ticked")
    return _fit(lines, _GOAL, len(lines))


def _session(past: PastSession) -> str:
    session = past.session
    asked = f' was asked "{clip(session.request, 140)}", and' if session.request else ""
    if not past.steps:
        return f"- Session {session.number}{asked} {'took the baseline' if session.last_step else 'changed nothing'}"
    files = _name_list(past.top_paths, past.files, 120)
    steps = f"{counted(past.steps, 'step')}, up to step {session.last_step}"
    return f"- Session {session.number}{asked} changed {files} in {steps}"


def _loss(loss: Loss) -> str:
    path = clip(loss.path, 100)
    what = f"Function {clip(loss.function, 80)} in {path}" if loss.function else f"File {path}"
    contents = f" (with {_name_list(loss.functions[:_MAX_NAMES], len(loss.functions), 200)})" if loss.functions else ""
    return f"- {what}{contents}, removed at step {loss.step}{_command_suffix(loss.command)}"


def _finding(finding: Finding) -> str:
    return f"- {finding.severity}, step {finding.step}: {clip(finding.message, 200)}{_command_suffix(finding.command)}"


def _next(brief: Brief) -> list[str]:
    lines = [f"- The last green step is {green_text(brief.green)}"] if brief.green else []
    lines += [f"- Still failing: {check_text(brief.failing)}"] if brief.failing else []
    checks = [clip(redact(it), 250) for it in lines] or [
        "- No check has passed yet. `driftctl run -- COMMAND` records one"
    ]
    todo = [f"- To do, from {clip(it.source, 30)}: {clip(redact(it.text), 160)}" for it in brief.todo]
    return [*_fit(todo, _NEXT - sum(map(_size, checks)), len(todo)), *checks]


def _command_suffix(command: Sequence[str]) -> str:
    """Return the command on its own line, or nothing if it is too long. A truncated command would be wrong."""
    line = command_line(command) if command else ""
    return f"\n    {line}" if 0 < _size(line) <= _MAX_COMMAND else ""


def _name_list(names: Sequence[str], total: int, budget: int) -> str:
    return clip(", ".join(names), budget) + (f" and {total - len(names):,} more" if total > len(names) else "")


def _fit(entries: Iterable[str], budget: int, total: int) -> list[str]:
    kept = []
    for entry in entries:
        if (budget := budget - _size(entry) - 1) < 0:
            break
        kept.append(entry)
    more = [f"- and {total - len(kept):,} more"] if total > len(kept) else []
    return [*(line for entry in kept for line in entry.split("\n")), *more]


def clip(text: str, budget: int) -> str:
    """Put the text on one printable line of at most `budget` bytes."""
    line = printable(shortened(text, budget))
    return line if _size(line) <= budget else line.encode()[: budget - 3].decode(errors="ignore") + "…"


def _size(text: str) -> int:
    return len(text.encode())
