"""Shows the list of prompts, and one prompt in full."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import groupby

from driftctl.history.prompts import PromptDetail, PromptList, PromptWork
from driftctl.model.findings import Finding, Severity
from driftctl.model.prompts import Prompt, PromptCall, PromptRecord
from driftctl.project.line_counts import line_totals
from driftctl.project.prompts import NO_PROMPTS
from driftctl.text.costs import full_cost, missing_price, short_cost
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.cells import cell, clip, one_line, wrap
from driftctl.views.findings import severity_counts, show_findings
from driftctl.views.formatting import (
    CHECK_STYLES,
    call_text,
    check_state_text,
    command_line,
    iso_time,
    local_time,
    prompt_text,
    step_list,
)
from driftctl.views.steps import change_name
from driftctl.views.terminal import Terminal

_MAX_FUNCTIONS, _MAX_CHECKS, _MAX_FINDINGS = 8, 6, 3
_CALL_STYLES = {"pass": "green", "fail": "red"}


def show_list(terminal: Terminal, listed: PromptList) -> None:
    if not listed.prompts:
        terminal.line("No prompt matches." if listed.recorded else f"There are no prompts: {NO_PROMPTS}")
        return
    rows = {it.record.number: _columns(it) for it in listed.prompts}
    widths = [max(len(row[n]) for row in rows.values()) for n in range(4)]
    number_width = len(str(max(rows))) + 2
    text_width = max(12, terminal.width - number_width - 9 - sum(it + 2 for it in widths if it))
    for heading, group in groupby(listed.prompts, lambda it: _heading(it.record.prompt)):
        terminal.line((heading, "bold"))
        for work in group:
            record = work.record
            files, lines, check, cost = (
                f"  {it:>{width}}" * bool(width) for it, width in zip(rows[record.number], widths, strict=True)
            )
            if not files.strip():  # The text may use the empty columns.
                files, lines = "", ""
                check = check if check.strip() else ""
            spare = sum(it + 2 for it in widths if it) - len(files + lines + check + cost)
            terminal.line(
                (f"{record.number:>{number_width}}", "bold"),
                (f"  {local_time(record.prompt.time)[-5:]}  ", "dim"),
                cell(prompt_text(record.prompt), text_width + spare),
                files + lines,
                (check, CHECK_STYLES.get(record.check_state, "dim")),
                cost,
            )
            if warned := [it for it in work.findings if it.severity is not Severity.NOTE]:
                text = f"! {_findings_summary(warned)}"
                terminal.line(" " * (number_width + 9), (clip(text, terminal.width - number_width - 9), "yellow"))
    _show_totals(terminal, listed)


def _heading(prompt: Prompt) -> str:
    day, today = local_time(prompt.time)[:10], date.today()
    day = {str(today): "Today", str(today - timedelta(days=1)): "Yesterday"}.get(day, day)
    return " · ".join(filter(None, (day, prompt.client or (prompt.task or "")[:30], f"session {prompt.session}")))


def _columns(work: PromptWork) -> tuple[str, str, str, str]:
    record, (added, removed) = work.record, line_totals(work.files)
    if record.is_pruned:
        return "pruned", "", "", short_cost(record.spend)
    files, lines = (counted(len(work.files), "file"), f"+{added} -{removed}") if work.files else ("", "")
    return files, lines, check_state_text(record), short_cost(record.spend)


def _show_totals(terminal: Terminal, listed: PromptList) -> None:
    stats = [stat for it in listed.prompts for stat in it.files]
    files = f"{counted(len({it.change.path for it in stats}), 'file')}, +{{:,}} -{{:,}}".format(*line_totals(stats))
    parts = (counted(len(listed.prompts), "prompt"), files, full_cost(listed.spend))
    terminal.line((" · ".join(filter(None, parts)), "bold"))
    if listed.total != listed.spend:
        terminal.line(f"Spent in all: {full_cost(listed.total)}")
    if note := missing_price(listed.total):
        terminal.line((note, "dim"))
    if listed.has_earlier:
        terminal.line(("There are earlier ones. -n or --since lists more.", "dim"))


def show_detail(terminal: Terminal, detail: PromptDetail, options: Sequence[str], *, can_undo: bool) -> None:
    work, record = detail.work, detail.work.record
    prompt = record.prompt
    about = (local_time(prompt.time), prompt.client or prompt.task, f"session {prompt.session}")
    terminal.line((f"Prompt {prompt.number}", "bold"), (f" · {' · '.join(filter(None, about))}", "dim"))
    _show_text(terminal, prompt.text or prompt_text(prompt))
    if detail.calls:
        _show_heading(terminal, "Calls")
        _show_calls(terminal, detail.calls)
    if record.is_pruned:
        _show_heading(terminal, "Its steps were pruned, so its changes are no longer known in full.")
    elif work.files:
        _show_heading(terminal, f"Changes, in {step_list(record.steps)}")
        _show_files(terminal, detail)
    else:
        _show_heading(terminal, "Its edits cancel out." if record.steps else "It changed no file.")
    if record.checks or work.files:
        _show_heading(terminal, "Checks" if record.checks else "No check was run.")
        _show_checks(terminal, record)
    if prompt.reply:
        _show_heading(terminal, "The agent said")
        _show_text(terminal, prompt.reply)
    if work.findings:
        _show_heading(terminal, "Open findings")
        _show_findings(terminal, work, options)
    terminal.line()
    rows = [("Cost", cost)] if (cost := full_cost(record.spend)) else []
    rows += [("", note)] if (note := missing_price(record.spend)) else []
    verbs = ("diff", "undo") if can_undo else ("diff",)
    for verb in verbs if work.files and not record.is_pruned else ():
        rows.append((verb.capitalize(), command_line([*options, verb, "--prompt", str(prompt.number)])))
    terminal.status_rows(rows)


def _show_heading(terminal: Terminal, text: str) -> None:
    terminal.line()
    terminal.line((clip(text, terminal.width), "bold"))


def _show_text(terminal: Terminal, text: str) -> None:
    for line in text.expandtabs(4).splitlines():
        for part in wrap(line, terminal.width - 2):
            terminal.line("  ", part)


def _show_checks(terminal: Terminal, record: PromptRecord) -> None:
    latest = record.latest_checks
    if latest[:-_MAX_CHECKS]:
        terminal.line((f"  {counted(len(latest) - _MAX_CHECKS, 'earlier check')}, and:", "dim"))
    for check in latest[-_MAX_CHECKS:]:
        when = f"  (at step {check.step}, before later edits)" if record.edited_after(check) else ""
        command = clip(one_line(check.command), terminal.width - 11 - len(when))
        terminal.line((f"  {check.outcome:<9}", _CALL_STYLES.get(check.outcome, "dim")), command, (when, "yellow"))


def _show_findings(terminal: Terminal, work: PromptWork, options: Sequence[str]) -> None:
    """Print the findings. If there are many, only count the notes."""
    notes = [it for it in work.findings if it.severity is Severity.NOTE and len(work.findings) > _MAX_FINDINGS]
    show_findings(terminal, [it for it in work.findings if it not in notes])
    if notes:
        terminal.line(clip(_findings_summary(notes), terminal.width))
        terminal.line(" " * 9, (command_line([*options, "drift", "--all", "--prompt", str(work.record.number)]), "dim"))


def _findings_summary(findings: Sequence[Finding]) -> str:
    return f"{severity_counts(findings)}: {', '.join(dict.fromkeys(it.kind for it in findings))}"


def _show_calls(terminal: Terminal, calls: Sequence[tuple[PromptCall, int | None]]) -> None:
    step_width = max((len(f"  step {step}") for _, step in calls if step), default=0)
    outcome_width = max(len(call.outcome) for call, _ in calls)
    for call, step in calls:
        terminal.line(
            (f"  {call.outcome:<{outcome_width}}  ", _CALL_STYLES.get(call.outcome, "dim")),
            cell(one_line(call_text(call)), terminal.width - outcome_width - step_width - 4),
            (f"  step {step}" if step else "", "bold"),
        )


def _show_files(terminal: Terminal, detail: PromptDetail) -> None:
    for change, added, removed in detail.work.files:
        counts = "binary" if added is None else f"+{added} -{removed}"
        terminal.line(f"  {counts:>11}  ", change_name(change))
        own = [it for it in detail.functions if it.function.path == change.path]
        for function in own[:_MAX_FUNCTIONS]:
            text = f"{function.change_type} {function.function.qualified}"
            if function.before and function.before.qualified != function.function.qualified:
                text += f" (was {function.before.qualified})"
            terminal.line(" " * 17, (clip(text, terminal.width - 17), "dim"))
        if own[_MAX_FUNCTIONS:]:
            terminal.line(" " * 17, (f"and {counted(len(own) - _MAX_FUNCTIONS, 'more function')}", "dim"))


def prompt_document(work: PromptWork) -> json.Document:
    record, prompt, (added, removed) = work.record, work.record.prompt, line_totals(work.files)
    return {
        "prompt": prompt.number,
        "session": prompt.session,
        "task": prompt.task,
        "client": prompt.client,
        "time": iso_time(prompt.time),
        "text": prompt.text,
        "steps": record.steps,
        "files": sorted(it.change.path for it in work.files),
        "added": added,
        "removed": removed,
        "checks": [{"command": it.command, "outcome": it.outcome} for it in record.checks],
        "findings": [it.id for it in work.findings],
        **json.spend(record.spend),
        "pruned": record.is_pruned,
    }


def list_document(listed: PromptList) -> json.Document:
    return {"prompts": list(map(prompt_document, listed.prompts)), "total": json.spend(listed.total)}


def detail_document(detail: PromptDetail) -> json.Document:
    calls = [{"tool": it.tool, "summary": it.summary, "outcome": it.outcome, "step": step} for it, step in detail.calls]
    more = {
        "calls": calls,
        "reply": detail.work.record.prompt.reply,
        "changes": [json.change(it.change) | {"added": it.added, "removed": it.removed} for it in detail.work.files],
        "functions": list(map(json.function_change, detail.functions)),
    }
    return {"prompt": prompt_document(detail.work) | more}
