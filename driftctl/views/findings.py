"""Findings and sessions in the terminal."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from driftctl.drift.findings import DriftSummary
from driftctl.model.calls import RuleHit
from driftctl.model.findings import Finding, FindingState, Severity
from driftctl.model.steps import Spend
from driftctl.text.phrases import counted, shortened
from driftctl.views import json
from driftctl.views.formatting import command_line, money
from driftctl.views.terminal import Span, Terminal

_STYLES = {Severity.NOTE: "cyan", Severity.WARNING: "bold yellow", Severity.ERROR: "bold red"}
_INDENT = " " * 9
_UNFOLDED = 3
_SESSIONS = 5


def show_findings(terminal: Terminal, findings: Sequence[Finding], *, fold: bool = True) -> None:
    """One step's like findings share a heading."""
    for _, like in groupby(findings, lambda it: (it.step, it.kind, it.severity, it.state) if fold else it.id):
        group = list(like)
        first = group[0]
        remarks = [
            first.id if len(group) == 1 else f"×{len(group)}",
            *([first.state] if first.state is not FindingState.OPEN else []),
            *([] if any(it.confident for it in group) else ["low confidence"]),
        ]
        terminal.line(
            severity_label(first.severity, is_open=first.state is FindingState.OPEN),
            *([(f"step {first.step}  ", "bold")] if first.step else []),
            f"{first.kind}  ",
            ("  ".join(remarks), "dim"),
            f"  {money(first.cost_usd)}",
        )
        for finding in group[:_UNFOLDED]:
            show_message(terminal, finding.message)
            if finding.command:
                terminal.line(_INDENT, (command_line(finding.command), "dim"))
        if len(group) > _UNFOLDED:
            terminal.line(_INDENT, f"and {len(group) - _UNFOLDED:,} more like these")


def severity_label(severity: Severity, *, is_open: bool = True) -> Span:
    return f"{severity:<9}", _STYLES[severity] if is_open else "dim"


def show_message(terminal: Terminal, message: str) -> None:
    for line in _wrapped(terminal, message):
        terminal.line(_INDENT, line)


def tally(findings: Sequence[Finding | RuleHit]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(counted(counts[level], level) for level in reversed(Severity) if counts[level])


def show_drift(terminal: Terminal, drift: DriftSummary, *, everything: bool) -> None:
    sessions = drift.sessions if everything else drift.sessions[-_SESSIONS:]
    if len(sessions) < len(drift.sessions):
        terminal.line((counted(len(drift.sessions) - len(sessions), "earlier session"), "dim"))
    for session in sessions:
        first, last = session.first_step, session.last_step
        steps = "no steps" if not first else f"step {first}" if first == last else f"steps {first}-{last}"
        facts = f"  {steps}" + (f"  task {shortened(session.task, 20)}" if session.task else "")
        spend = drift.spend.get(session.number, Spend())
        if spent := money(spend.usd) or (spend.tokens and counted(spend.tokens, "token")):
            facts += f"  {spent}"
        room = max(20, terminal.width - len(facts) - 16)
        terminal.line(
            (f"Session {session.number}", "bold"),
            facts,
            f'  "{shortened(session.request, room)}"' if session.request else "",
        )
    terminal.line()
    show_findings(terminal, drift.shown, fold=not everything)
    if drift.shown:
        terminal.line()
    spent = f" · {money(drift.warned_usd)} spent on steps with a warning" if drift.warned_usd is not None else ""
    terminal.line(f"Open: {tally(drift.open)}{spent}" if drift.open else "No open findings.")
    if len(drift.shown) < len(drift.open):
        terminal.line((f"These are the latest {len(drift.shown)}. Add --all to see every one.", "dim"))


def drift_document(drift: DriftSummary) -> json.Document:
    return {
        "sessions": [
            json.session(it) | {"cost_usd": spend.usd, "tokens": spend.tokens}
            for it in drift.sessions
            for spend in [drift.spend.get(it.number, Spend())]
        ],
        "findings": [json.finding(it) for it in drift.shown],
        "open": len(drift.open),
        "warned_usd": drift.warned_usd,
    }


def _wrapped(terminal: Terminal, message: str) -> list[str]:
    """Only for eyes: in a pipe, a message stays on one line for grep."""
    if not terminal.is_interactive:
        return [message]
    width = terminal.width - len(_INDENT)
    return textwrap.wrap(message, width, break_long_words=False, break_on_hyphens=False, replace_whitespace=False)
