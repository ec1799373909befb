"""The brief as plain text, which hooks also give. Each section has a budget, so the whole is bounded on any history."""

from collections.abc import Iterable, Sequence

from driftctl.guard.brief import Brief, Loss, PastSession
from driftctl.model.findings import Finding
from driftctl.model.goal import Goal
from driftctl.runner.results import check_text, green_text
from driftctl.system.paths import command_line
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted, shortened
from driftctl.text.redaction import redact

# Bytes of UTF-8, which are never fewer than characters. With headings, the brief stays under 8,000.
_GOAL, _SESSIONS, _LOST, _FLAGGED, _NEXT = 1500, 1100, 2200, 1300, 1400
_LONGEST_COMMAND = 400
_NAMES = 8


def brief_lines(brief: Brief) -> list[str]:
    """Users' text always follows words of ours on its line, so it cannot pass for a heading."""
    sections = {
        "Goal": _goal(brief.goal) if brief.goal else ["None is set. `driftctl goal set TEXT` sets one."],
        "Past sessions, latest first": _fitted(map(_session, brief.sessions), _SESSIONS, brief.all_sessions),
        "Lost: get these back rather than write them again": _fitted(map(_loss, brief.lost), _LOST, brief.all_lost),
        "Flagged lately": _fitted(map(_finding, brief.flagged), _FLAGGED, brief.all_flagged),
        "Next": _next(brief),
    }
    lines = [f"# Brief at step {brief.step}"]
    for heading, body in sections.items():
        lines += ["", f"## {heading}", *(body or ["Nothing."])]
    return lines


def _goal(goal: Goal) -> list[str]:
    parts = {"Scope": goal.scope, "Done when": goal.done_when, "Not part of the task": goal.not_part}
    lines = [f"From {clipped(goal.source, 60)}: {clipped(redact(goal.text[:4000]), 600)}"]
    lines += [f"{name}: {clipped(redact('; '.join(values)[:4000]), 220)}" for name, values in parts.items() if values]
    if goal.requirements:
        lines.append(f"Requirements: {sum(it.done for it in goal.requirements):,} of {len(goal.requirements):,} ticked")
    return _fitted(lines, _GOAL, len(lines))


def _session(past: PastSession) -> str:
    session = past.session
    asked = f' was asked "{clipped(redact(session.request[:4000]), 140)}", and' if session.request else ""
    if not past.steps:
        return f"- Session {session.number}{asked} {'took the baseline' if session.last_step else 'changed nothing'}"
    files = _listed(past.busiest, past.files, 120)
    steps = f"{counted(past.steps, 'step')}, up to step {session.last_step}"
    return f"- Session {session.number}{asked} changed {files} in {steps}"


def _loss(loss: Loss) -> str:
    path = clipped(loss.path, 100)
    what = f"Function {clipped(loss.function, 80)} in {path}" if loss.function else f"File {path}"
    held = f" (with {_listed(loss.held[:_NAMES], len(loss.held), 200)})" if loss.held else ""
    return f"- {what}{held}, removed at step {loss.step}{_remedy(loss.command)}"


def _finding(finding: Finding) -> str:
    return f"- {finding.severity}, step {finding.step}: {clipped(finding.message, 200)}{_remedy(finding.command)}"


def _next(brief: Brief) -> list[str]:
    lines = [f"- The last green step is {green_text(brief.green)}"] if brief.green else []
    lines += [f"- Still failing: {check_text(brief.failing)}"] if brief.failing else []
    checks = [clipped(line, 250) for line in lines] or [
        "- No check has passed yet. `driftctl run -- COMMAND` records one"
    ]
    todo = [f"- To do, from {clipped(it.source, 30)}: {clipped(it.text, 160)}" for it in brief.todo]
    return [*_fitted(todo, _NEXT - sum(map(_size, checks)), len(todo)), *checks]


def _remedy(command: Sequence[str]) -> str:
    """A command is whole or absent."""
    line = command_line(command) if command else ""
    return f"\n    {line}" if 0 < _size(line) <= _LONGEST_COMMAND else ""


def _listed(names: Sequence[str], total: int, budget: int) -> str:
    return clipped(", ".join(names), budget) + (f" and {total - len(names):,} more" if total > len(names) else "")


def _fitted(entries: Iterable[str], budget: int, total: int) -> list[str]:
    kept = []
    for entry in entries:
        if (budget := budget - _size(entry) - 1) < 0:
            break
        kept.append(entry)
    more = [f"- and {total - len(kept):,} more"] if total > len(kept) else []
    return [*(line for entry in kept for line in entry.split("\n")), *more]


def clipped(text: str, budget: int) -> str:
    """On one line, printable, and no more bytes than the budget."""
    line = printable(shortened(text, budget))
    return line if _size(line) <= budget else line.encode()[: budget - 3].decode(errors="ignore") + "…"


def _size(text: str) -> int:
    return len(text.encode())
