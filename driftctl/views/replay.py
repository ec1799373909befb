"""Shows the summary of a replay."""

from collections import Counter

from driftctl.model.findings import FindingState
from driftctl.replay.commits import Replay
from driftctl.text.phrases import counted
from driftctl.views import json
from driftctl.views.findings import severity_counts
from driftctl.views.formatting import command_line
from driftctl.views.terminal import Terminal


def show_replay(terminal: Terminal, replay: Replay) -> None:
    commits = f"{replay.first_commit[:10]} to {replay.last_commit[:10]}"
    terminal.line((f"Replayed {counted(replay.steps, 'commit')}", "bold"), f", {commits}")
    still_open = [finding for finding in replay.findings if finding.state is FindingState.OPEN]
    for kind in sorted({finding.kind for finding in still_open}):
        terminal.line(f"  {kind:<20}", severity_counts([finding for finding in still_open if finding.kind is kind]))
    if not still_open:
        terminal.line("  No open findings.")
    for reason, count in Counter(replay.skipped.values()).items():
        terminal.line(f"Skipped {counted(count, 'path')}: {reason}")
    terminal.line("To look further:")
    for command in _commands(replay):
        terminal.line("  ", (command, "dim"))


def replay_document(replay: Replay) -> json.Document:
    return {
        "store": str(replay.store),
        "steps": replay.steps,
        "first_commit": replay.first_commit,
        "last_commit": replay.last_commit,
        "skipped": json.skipped(replay.skipped),
        "findings": [json.finding(it) for it in replay.findings],
        "commands": _commands(replay),
    }


def _commands(replay: Replay) -> list[str]:
    return [command_line(["--store", str(replay.store), *words.split()]) for words in ("drift", "drift tree", "log")]
