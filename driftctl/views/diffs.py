"""Patches, their statistics, and changed functions."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from driftctl.model.change import Fate, FunctionChange
from driftctl.model.paths import decode
from driftctl.model.source import Place
from driftctl.text.words import counted
from driftctl.views import documents
from driftctl.views.steps import change_name
from driftctl.views.terminal import Terminal
from driftctl.workflows.compare import Comparison, FileStat

if TYPE_CHECKING:
    from driftctl.workflows.detours import Detour

_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan"}
FATE_STYLES = {
    Fate.ADDED: "green",
    Fate.REMOVED: "red",
    Fate.MODIFIED: "yellow",
    Fate.RENAMED: "cyan",
    Fate.MOVED: "cyan",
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


def describe_function(before: Place | None, after: Place | None) -> str:
    now = after or before
    assert now
    text = f"{now.qualified}  {now.path}:{now.start_line}"
    if before and after and before.path != after.path:
        return f"{text}  (was {before.qualified} in {before.path})"
    return f"{text}  (was {before.qualified})" if before and before.qualified != now.qualified else text


def show_functions(terminal: Terminal, changes: Sequence[FunctionChange]) -> None:
    for change in changes:
        terminal.line((f"{change.fate:<10}", FATE_STYLES[change.fate]), describe_function(change.before, change.after))
    if not changes:
        terminal.say("No function changed.")


def diff_document(comparison: Comparison, *, patch: bool, functions: bool) -> documents.Document:
    document: documents.Document = {
        "before": comparison.before,
        "after": comparison.after,
        "changes": [
            documents.change(it.change) | {"added": it.added, "removed": it.removed} for it in comparison.stats()
        ],
    }
    if patch:
        document["patch"] = decode(b"".join(comparison.patches()))
    if functions:
        document["functions"] = [documents.function_change(it) for it in comparison.functions()]
    return document


def show_detour(terminal: Terminal, detour: "Detour") -> None:
    steps = ", ".join(map(str, detour.steps))
    terminal.say(f"Off goal: {detour.name} (step{'s' * (len(detour.steps) > 1)} {steps}), as of step {detour.as_of}")
    show_patches(terminal, detour.patches)


def detour_document(detour: "Detour") -> documents.Document:
    return {
        "name": detour.name,
        "steps": detour.steps,
        "as_of": detour.as_of,
        "changes": [documents.change(it) for it in detour.changes],
        "patch": decode(b"".join(detour.patches)),
    }
