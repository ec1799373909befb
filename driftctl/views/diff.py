"""Patches, their statistics, and changed functions."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from driftctl.history.diff import Comparison, FileStat
from driftctl.model.changes import ChangeType, FunctionChange
from driftctl.model.source import FunctionLocation
from driftctl.system.paths import decode
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.steps import change_name
from driftctl.views.terminal import Terminal

if TYPE_CHECKING:
    from driftctl.history.branch_patch import Detour

_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan"}
FATE_STYLES = {
    ChangeType.ADDED: "green",
    ChangeType.REMOVED: "red",
    ChangeType.MODIFIED: "yellow",
    ChangeType.RENAMED: "cyan",
    ChangeType.MOVED: "cyan",
}


def show_patches(terminal: Terminal, patches: Iterable[bytes]) -> None:
    """Exact bytes for a program, and escaped text for a terminal."""
    for patch in patches:
        if not terminal.is_interactive:
            terminal.raw(patch)
            continue
        in_header = True
        for line in decode(patch).removesuffix("\n").split("\n"):
            in_header = in_header and not line.startswith("@@")
            terminal.line((line, "bold" if in_header else _LINE_STYLES.get(line[:1], "")))


def show_stats(terminal: Terminal, stats: Sequence[FileStat]) -> None:
    for it in stats:
        counts = (
            [f"{'binary':>13}"]
            if it.added is None
            else [(f"{it.added:>+6}", "green"), (f"{f'-{it.removed}':>7}", "red")]
        )
        terminal.line(*counts, f"  {change_name(it.change)}")
    added, removed = sum(it.added or 0 for it in stats), sum(it.removed or 0 for it in stats)
    terminal.line(f"{counted(len(stats), 'file')} changed: {counted(added, 'line')} added, {removed:,} removed")


def describe_function(before: FunctionLocation | None, after: FunctionLocation | None) -> str:
    now = after or before
    assert now
    text = f"{now.qualified}  {now.path}:{now.start_line}"
    if before and after and before.path != after.path:
        return f"{text}  (was {before.qualified} in {before.path})"
    return f"{text}  (was {before.qualified})" if before and before.qualified != now.qualified else text


def show_functions(terminal: Terminal, changes: Sequence[FunctionChange]) -> None:
    for change in changes:
        terminal.line(
            (f"{change.change_type:<10}", FATE_STYLES[change.change_type]),
            describe_function(change.before, change.after),
        )
    if not changes:
        terminal.say("No function changed.")


def diff_document(comparison: Comparison, *, patch: bool, functions: bool) -> json.Document:
    document: json.Document = {
        "before": comparison.before,
        "after": comparison.after,
        "changes": [json.change(it.change) | {"added": it.added, "removed": it.removed} for it in comparison.stats()],
    }
    if patch:
        document["patch"] = decode(b"".join(comparison.patches()))
    if functions:
        document["functions"] = [json.function_change(it) for it in comparison.functions()]
    return document


def show_detour(terminal: Terminal, detour: "Detour") -> None:
    steps = ", ".join(map(str, detour.steps))
    terminal.say(f"Off goal: {detour.name} (step{'s' * (len(detour.steps) > 1)} {steps}), as of step {detour.as_of}")
    show_patches(terminal, detour.patches)


def detour_document(detour: "Detour") -> json.Document:
    return {
        "name": detour.name,
        "steps": detour.steps,
        "as_of": detour.as_of,
        "changes": [json.change(it) for it in detour.changes],
        "patch": decode(b"".join(detour.patches)),
    }
