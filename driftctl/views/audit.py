"""Shows what `audit` found in each run."""

import sys
from collections import Counter

from driftctl.guard.audit import Audit, AuditedRun
from driftctl.model.calls import RuleHit
from driftctl.model.prompts import Spend
from driftctl.text.costs import missing_price, short_cost
from driftctl.text.phrases import counted, shortened
from driftctl.views import json
from driftctl.views.findings import severity_counts, severity_label, show_message
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal


def audit_document(audit: Audit) -> Document:
    return {
        "runs": [_run_document(run) for run in audit.runs],
        **json.spend(audit.spend),
        "unpriced_models": audit.spend.unpriced_models,
        "copies": audit.copies,
        "unread": [{"file": str(file), "reason": reason} for file, reason in audit.unreadable],
    }


def _run_document(run: AuditedRun) -> Document:
    return {
        "run": run.name,
        "file": str(run.file),
        "success": run.success,
        "calls": run.calls,
        **json.spend(run.spend),
        "findings": [_hit_document(hit) for hit in run.hits],
    }


def _hit_document(hit: RuleHit) -> Document:
    calls = {"call": max(1, hit.call), "first_call": hit.first_call or None}
    return {"kind": hit.kind, "severity": hit.severity, **calls, "message": hit.message}


def show_audit(terminal: Terminal, audit: Audit, *, everything: bool) -> None:
    has_many_files = len({run.file for run in audit.runs}) > 1
    for run in audit.runs:
        if run.hits or everything:
            is_unambiguous = not has_many_files or not run.name.startswith(run.file.name)
            _show_run(terminal, run, run.name if is_unambiguous else str(run.file.parent / run.name))
    hits, runs = audit.hits, audit.runs
    terminal.line((counted(len(runs), "run"), "bold"), f" · {_usage_text(sum(it.calls for it in runs), audit.spend)}")
    if note := missing_price(audit.spend):
        terminal.line((note, "dim"))
    if audit.copies:
        terminal.line((f"Left out: {counted(audit.copies, 'run')} that another transcript also holds.", "dim"))
    if not hits:
        terminal.line("No findings.")
        return
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(it.kind for it in hits).most_common())
    terminal.line(f"{severity_counts(hits)} in {counted(sum(bool(run.hits) for run in runs), 'run')}: {kinds}.")


def _show_run(terminal: Terminal, run: AuditedRun, name: str) -> None:
    terminal.line((name, "bold"), f"  {_usage_text(run.calls, run.spend)}")
    if run.request:
        terminal.line((f'"{shortened(run.request, terminal.width - 2)}"', "dim"))
    for hit in run.hits:
        _show_hit(terminal, hit)
    terminal.line()


def show_followed(terminal: Terminal, file: str, run: str, hit: RuleHit, *, as_json: bool) -> None:
    """Print a finding at once, because a script may be waiting to act on it."""
    if as_json:
        terminal.json({"run": run, "file": file, "findings": [_hit_document(hit)]}, one_line=True)
    else:
        _show_hit(terminal, hit, f"  {run}")
    sys.stdout.flush()


def _show_hit(terminal: Terminal, hit: RuleHit, run: str = "") -> None:
    place = f"calls {hit.first_call}-{hit.call}" if 0 < hit.first_call < hit.call else f"call {hit.call}"
    terminal.line(severity_label(hit.severity), (f"{place}  " if hit.call else "", "bold"), hit.kind, (run, "dim"))
    show_message(terminal, hit.message)


def _usage_text(calls: int, spend: Spend) -> str:
    tokens = "" if spend.tokens is None else counted(spend.tokens, "token")
    cost = "no price" if spend.unpriced_tokens and not spend.priced_usd else short_cost(spend)
    return " · ".join(filter(None, (counted(calls, "call"), tokens, cost)))
