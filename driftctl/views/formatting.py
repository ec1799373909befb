"""Formats amounts, times, step numbers and commands."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from driftctl.model.goal import Node
from driftctl.model.prompts import Prompt, PromptCall, PromptRecord
from driftctl.system.paths import command_line as command_line
from driftctl.text.costs import money as money
from driftctl.text.lines import consecutive_ranges
from driftctl.text.phrases import plural, prompt_title
from driftctl.toolcalls.tool_input import is_shell

CHECK_STYLES = {"passed": "green", "failed": "red"}
_CHECK_STATES = {
    "passed": "✓ passed",
    "failed": "✗ failed",
    "outdated": "outdated",
    "unclear": "unclear",
    "none": "no check",
}


def total_cost(nodes: Iterable[Node]) -> float | None:
    costs = [node.cost_usd for node in nodes if node.cost_usd is not None]
    return round(sum(costs), 6) if costs else None


def step_list(steps: Sequence[int]) -> str:
    runs = (f"{it.start}-{it[-1]}" if len(it) > 2 else ", ".join(map(str, it)) for it in consecutive_ranges(steps))
    return f"{plural('step', len(steps))} {', '.join(runs)}"


def size(count: int) -> str:
    for unit, factor in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= factor:
            return f"{count / factor:.1f} {unit}"
    return f"{count} B"


def iso_time(seconds: float) -> str:
    return _datetime(seconds).isoformat(timespec="seconds").replace("+00:00", "Z")


def local_time(seconds: float) -> str:
    return _datetime(seconds).astimezone().strftime("%Y-%m-%d %H:%M")


def _datetime(seconds: float) -> datetime:
    """Clamp the time to a range that `datetime` accepts, because a commit can have any date."""
    return datetime.fromtimestamp(min(max(seconds, 0), 253_370_764_800), UTC)


def prompt_text(prompt: Prompt) -> str:
    return prompt_title(prompt.text) or "(its text was pruned)"


def check_state_text(record: PromptRecord) -> str:
    return _CHECK_STATES[record.check_state] if record.steps or record.checks else ""


def call_text(call: PromptCall) -> str:
    return call.summary if call.summary and is_shell(call.tool) else f"{call.tool} {call.summary}".strip()
