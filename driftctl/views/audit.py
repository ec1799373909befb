"""Shows what `audit` found in each run."""

from collections import Counter

from driftctl.guard.audit import Audit, AuditedRun
from driftctl.model.calls import RuleHit
from driftctl.text.phrases import counted, shortened
from driftctl.views.findings import severity_counts, severity_label, show_message
from driftctl.views.formatting import money
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal


def audit_document(audit: Audit) -> Document:
    return {
        "runs": [_run_document(run) for run in audit.runs],
        "tokens": audit.tokens,
        "cost_usd": audit.cost_usd,
        "unpriced_models": audit.unpriced_models,
        "copies": audit.copies,
        "unread": [{"file": str(file), "reason": reason} for file, reason in audit.unreadable],
    }


def _run_document(run: AuditedRun) -> Document:
    return {
        "run": run.name,
        "file": str(run.file),
        "success": run.success,
        "calls": run.calls,
        "tokens": run.tokens,
        "cost_usd": run.cost_usd,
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
    usage = _usage_text(
        sum(run.calls for run in runs), audit.tokens, audit.cost_usd, lacks_price=bool(audit.unpriced_models)
    )
    terminal.line((counted(len(runs), "run"), "bold"), f" · {usage}")
    for line in _missing_price_text(audit).splitlines():
        terminal.line((line, "dim"))
    if audit.copies:
        terminal.line((f"Left out: {counted(audit.copies, 'run')} that another transcript also holds.", "dim"))
    if not hits:
        terminal.line("No findings.")
        return
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(it.kind for it in hits).most_common())
    terminal.line(f"{severity_counts(hits)} in {counted(sum(bool(run.hits) for run in runs), 'run')}: {kinds}.")


def _missing_price_text(audit: Audit) -> str:
    if not (unpriced := sum(bool(run.tokens) and run.cost_usd is None for run in audit.runs)):
        return ""
    if audit.cost_usd is None and not audit.unpriced_models:  # The format has no costs.
        return ""
    effect = "The cost is unknown" if audit.cost_usd is None else f"The cost leaves out {counted(unpriced, 'run')}"
    if not audit.unpriced_models:
        return f"{effect}: the tokens come with no model's name."
    return f"{effect}: no price for {', '.join(audit.unpriced_models)}.\nAdd it to the prices.models setting."


def _show_run(terminal: Terminal, run: AuditedRun, name: str) -> None:
    usage = _usage_text(run.calls, run.tokens, run.cost_usd, lacks_price=bool(run.unpriced_models))
    terminal.line((name, "bold"), f"  {usage}")
    if run.request:
        terminal.line((f'"{shortened(run.request, terminal.width - 2)}"', "dim"))
    for hit in run.hits:
        place = f"calls {hit.first_call}-{hit.call}" if 0 < hit.first_call < hit.call else f"call {hit.call}"
        terminal.line(severity_label(hit.severity), (f"{place}  " if hit.call else "", "bold"), hit.kind)
        show_message(terminal, hit.message)
    terminal.line()


def _usage_text(calls: int, tokens: int | None, usd: float | None, *, lacks_price: bool) -> str:
    cost = "no price" if usd is None and lacks_price else money(usd)
    parts = (counted(calls, "call"), "" if tokens is None else counted(tokens, "token"), cost)
    return " · ".join(filter(None, parts))
