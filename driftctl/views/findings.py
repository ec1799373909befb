"""Shows findings and sessions."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from driftctl.drift.findings import MAX_SESSIONS, DriftSummary
from driftctl.model.calls import RuleHit
from driftctl.model.findings import Finding, FindingState, Severity
from driftctl.model.prompts import Prompt, Spend
from driftctl.text.costs import full_cost, missing_price, short_cost
from driftctl.text.phrases import counted, shortened, truncated
from driftctl.views import json
from driftctl.views.formatting import command_line, money, prompt_text
from driftctl.views.terminal import Span, Terminal

_STYLES = {Severity.NOTE: "cyan", Severity.WARNING: "bold yellow", Severity.ERROR: "bold red"}
_INDENT = " " * 9
_MAX_PER_GROUP = 3


def show_findings(terminal: Terminal, findings: Sequence[Finding], *, fold: bool = True) -> None:
    """Print findings. With `fold`, those of one kind in one step share a heading."""
    for _, similar in groupby(findings, lambda it: (it.step, it.kind, it.severity, it.state) if fold else it.id):
        group = list(similar)
        first = group[0]
        is_open = first.state is FindingState.OPEN
        confidence = "" if any(it.confident for it in group) else "low confidence"
        count = len(group) if len(group) > 1 or first.prompt else max(1, len(first.merged))
        remarks = (first.id if count == 1 else f"×{count}", "" if is_open else first.state, confidence)
        terminal.line(
            severity_label(first.severity, is_open=is_open),
            *([(f"step {first.step}  ", "bold")] if first.step else []),
            f"{first.kind}  ",
            ("  ".join(filter(None, remarks)), "dim"),
            f"  {money(first.cost_usd)}",
        )
        for finding in group[:_MAX_PER_GROUP]:
            show_message(terminal, finding.message)
            if finding.command:
                terminal.line(_INDENT, (command_line(finding.command), "dim"))
        if len(group) > _MAX_PER_GROUP:
            terminal.line(_INDENT, f"and {len(group) - _MAX_PER_GROUP:,} more like these")


def severity_label(severity: Severity, *, is_open: bool = True) -> Span:
    return f"{severity:<9}", _STYLES[severity] if is_open else "dim"


def show_message(terminal: Terminal, message: str) -> None:
    """Wrap the message on a terminal. In a pipe it stays on one line, for grep."""
    width = terminal.width - len(_INDENT)
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False, replace_whitespace=False)
    for line in wrapper.wrap(message) if terminal.is_interactive else [message]:
        terminal.line(_INDENT, line)


def severity_counts(findings: Sequence[Finding | RuleHit], more: Mapping[Severity, int] | None = None) -> str:
    counts = Counter(finding.severity for finding in findings) + Counter(more)
    return ", ".join(counted(counts[level], level) for level in reversed(Severity) if counts[level])


def show_drift(terminal: Terminal, drift: DriftSummary, *, everything: bool) -> None:
    sessions = drift.sessions if everything else drift.sessions[-MAX_SESSIONS:]
    if earlier := drift.earlier_sessions + len(drift.sessions) - len(sessions):
        terminal.line((counted(earlier, "earlier session"), "dim"))
    for session in sessions:
        first, last = session.first_step, session.last_step
        steps = "no steps" if not first else f"step {first}" if first == last else f"steps {first}-{last}"
        details = f"  {steps}" + (f"  task {shortened(session.task, 20)}" if session.task else "")
        if spent := short_cost(drift.spend.get(session.number, Spend())):
            details += f"  {spent}"
        width = max(20, terminal.width - len(details) - 16)
        request = f'  "{shortened(session.request, width)}"' if session.request else ""
        terminal.line((f"Session {session.number}", "bold"), details, request)
    terminal.line()
    notes = [it for it in drift.entries if it.severity is Severity.NOTE]
    for section in filter(None, ([it for it in drift.entries if it.severity is not Severity.NOTE], notes)):
        _show_by_prompt(terminal, section, drift.prompts, fold=not everything)
        terminal.line()
    spent = f" · {money(drift.warned_usd)} spent on steps with a warning" if drift.warned_usd is not None else ""
    terminal.line(f"Open: {severity_counts(drift.open, drift.more_open)}{spent}" if drift.open else "No open findings.")
    listed = {key for it in drift.entries for key in it.merged or [it.id]}
    if hidden := sum(it.id not in listed for it in drift.open) + drift.more_open.total():
        terminal.line(
            (f"{hidden:,} more {'is' if hidden == 1 else 'are'} not shown. Add --all to see every one.", "dim")
        )
    show_spend(terminal, drift.total)


def _show_by_prompt(
    terminal: Terminal, findings: Sequence[Finding], prompts: Mapping[int, Prompt], *, fold: bool
) -> None:
    """Print each prompt's findings together, starting with the prompt that has the most urgent one."""
    groups: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda it: it.urgency):
        groups[finding.prompt].append(finding)
    for position, (number, group) in enumerate(groups.items()):
        if number and number in prompts:
            heading = f"Prompt {number}  "
            terminal.line(
                (heading, "bold cyan"), truncated(prompt_text(prompts[number]), terminal.width - len(heading))
            )
        elif position:
            terminal.line(("No prompt", "dim"))
        show_findings(terminal, group, fold=fold)


def show_spend(terminal: Terminal, spend: Spend) -> None:
    if cost := full_cost(spend):
        terminal.line(f"Spent: {cost}")
    if note := missing_price(spend):
        terminal.line((note, "dim"))


def drift_document(drift: DriftSummary) -> json.Document:
    return {
        "sessions": [json.session(it, drift.spend.get(it.number, Spend())) for it in drift.sessions],
        "findings": [json.finding(it) for it in drift.shown],
        "open": len(drift.open),
        "warned_usd": drift.warned_usd,
        **json.spend(drift.total),
    }
