"""Shows patches, their statistics, and changed functions."""

from collections.abc import Iterable, Sequence

from driftctl.history.branch_patch import BranchPatch
from driftctl.history.diff import Diff
from driftctl.model.changes import ChangeType, FunctionChange
from driftctl.model.source import FunctionLocation
from driftctl.project.line_counts import FileStat, line_totals
from driftctl.system.paths import decode
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.formatting import step_list
from driftctl.views.steps import change_name
from driftctl.views.terminal import Span, Terminal

_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_CHANGE_STYLES = {
    ChangeType.ADDED: "green",
    ChangeType.REMOVED: "red",
    ChangeType.MODIFIED: "yellow",
    ChangeType.RENAMED: "cyan",
    ChangeType.MOVED: "cyan",
}


def show_patches(terminal: Terminal, patches: Iterable[bytes]) -> None:
    """Write the exact bytes to a pipe, and escaped, colored text to a terminal."""
    for patch in patches:
        if not terminal.is_interactive:
            terminal.raw(patch)
            continue
        in_header = True
        for line in decode(patch).removesuffix("\n").split("\n"):
            in_header = in_header and not line.startswith("@@")
            terminal.line((line, "bold" if in_header else _LINE_STYLES.get(line[:1], "")))


def show_stats(terminal: Terminal, stats: Sequence[FileStat]) -> None:
    for stat in stats:
        name = f"  {change_name(stat.change)}"
        if stat.added is None:
            terminal.line(f"{'binary':>13}", name)
        else:
            terminal.line((f"{stat.added:>+6}", "green"), (f"{f'-{stat.removed}':>7}", "red"), name)
    added, removed = line_totals(stats)
    terminal.line(f"{counted(len(stats), 'file')} changed: {counted(added, 'line')} added, {removed:,} removed")


def function_spans(kind: ChangeType, before: FunctionLocation | None, after: FunctionLocation | None) -> list[Span]:
    current = after or before
    assert current
    text = f"{current.qualified}  {current.path}:{current.start_line}"
    if before and before.path != current.path:
        text += f"  (was {before.qualified} in {before.path})"
    elif before and before.qualified != current.qualified:
        text += f"  (was {before.qualified})"
    return [(f"{kind:<10}", _CHANGE_STYLES[kind]), text]


def show_functions(terminal: Terminal, changes: Sequence[FunctionChange]) -> None:
    for change in changes:
        terminal.line(*function_spans(change.change_type, change.before, change.after))
    if not changes:
        terminal.say("No function changed.")


def diff_document(comparison: Diff, *, patch: bool, functions: bool) -> json.Document:
    document: json.Document = {
        "before": comparison.before,
        "after": comparison.after,
        "prompt": comparison.prompt,
        "changes": [json.change(it.change) | {"added": it.added, "removed": it.removed} for it in comparison.stats()],
    }
    if patch:
        document["patch"] = decode(b"".join(comparison.patches()))
    if functions:
        document["functions"] = [json.function_change(it) for it in comparison.functions()]
    return document


def show_branch_patch(terminal: Terminal, detour: BranchPatch) -> None:
    terminal.say(f"Off goal: {detour.name} ({step_list(detour.steps)}), as of step {detour.as_of}")
    show_patches(terminal, detour.patches)


def branch_patch_document(detour: BranchPatch) -> json.Document:
    return {
        "name": detour.name,
        "steps": detour.steps,
        "as_of": detour.as_of,
        "changes": [json.change(it) for it in detour.changes],
        "patch": decode(b"".join(detour.patches)),
    }
