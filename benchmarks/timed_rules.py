"""Count what the timed rules raise on real sessions, played with their own timestamps, and on planted failures.

python benchmarks/timed_rules.py CLONE... [--only FILE] [--hooks]

CLONE has the branch `entire/checkpoints/v1`, as entireio/cli does. FILE lists the ids of the sessions to use. Sessions
go through `audit`, and with --hooks also through the hooks, if their edits can be replayed. No command is run.

A failure is planted in each real run whose model works for six minutes between its first and last edit.
In `stalled`, every call that may write is replaced by a read, and the agent's own words stay.
In `invented`, every message also claims a file that was never made.

The rules were tuned on entireio/cli, FSM1/cipher-box and PackmindHub/context-evaluator. The manual's other nine are
obsessiondb/chkit, melagiri/code-insights, marcus-sa/brain, hutusi/amytis, desplega-ai/agent-swarm,
EntityProcess/agentv, ClusterCockpit/cc-backend, entireio/git-sync and BIDEquity/outbid-dirigent. Its last four are
armelhbobdad/bmad-module-skill-forge, dipasqualew/vibereq, basher83/tailnet-microservices and nuttycc/LuminTime.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from unittest import mock

import sessions
from plumbing import git
from recorded_sessions import BRANCH, Session, read_sessions, saved_transcripts

from driftctl import Project
from driftctl.config.settings import Settings
from driftctl.guard.audit import audit_runs
from driftctl.model.calls import Message, Run, ToolUse
from driftctl.model.findings import SIGNAL_KINDS, Kind, Severity
from driftctl.system.errors import DriftError
from driftctl.toolcalls.call_summary import summarize_call
from driftctl.toolcalls.read_only import is_read_only
from driftctl.transcripts.entries import parse_time
from driftctl.transcripts.read_runs import read_runs

TIMED = (Kind.OUTPUT_STAGNATION, Kind.CLAIMS_UNRELIABLE)
LONG_WORK, MAX_GAP = 360, 120


def is_long_edit(run: Run) -> bool:
    writes = [n for n, it in enumerate(run.events) if isinstance(it, ToolUse) and edits(it)] or [0]
    pairs = pairwise(run.times[writes[0] : writes[-1] + 1])
    return sum(min(max(b.made - a.ended, 0), MAX_GAP) for a, b in pairs if not b.follows_wait) >= LONG_WORK


def edits(call: ToolUse) -> bool:
    return bool(summarize_call(call).written)


def planted(run: Run, *, invents: bool) -> Run:
    events: list[ToolUse | Message] = []
    for n, event in enumerate(run.events):
        if isinstance(event, ToolUse) and not is_read_only(event):
            event = ToolUse("Read", {"file_path": f"notes{n}.md"}, f"line {n}", failed=False)
        elif isinstance(event, Message) and invents and not event.is_reasoning:
            event = Message(f"{event.text}\n\nI created `never_made_{n}.py`.")
        events.append(event)
    return run._replace(events=events)


def audit_session(name: str, runs: list[Run]) -> Counter[str]:
    counts = Counter(sessions=1)
    for run, hits in audit_runs(runs, Settings()):
        if run.is_subagent or not run.times:
            continue
        counts.update(runs=1, over_5_minutes=run.times[-1].ended - run.times[0].made > 300)
        for hit in (it for it in hits if it.kind in TIMED):
            counts["findings"] += 1
            print(f"  audit {name} {run.name} call {hit.call} {hit.kind}: {hit.message}")
        if is_long_edit(run):
            stalled, invented = (next(audit_runs([planted(run, invents=it)], Settings()))[1] for it in (False, True))
            escalations = {it.severity for it in invented if it.kind is Kind.CLAIMS_UNRELIABLE}
            counts.update(
                planted=1,
                stalled_caught=any(it.kind is Kind.OUTPUT_STAGNATION for it in stalled),
                invented_escalated=bool(escalations),
                invented_ended=Severity.ERROR in escalations,
            )
    return counts


def hook_times(session: Session) -> Iterator[float]:
    """Yield the time of each hook that `sessions.play` sends."""
    lines = [json.loads(line) for event in session.events for line in event.lines]
    now = next((time for it in lines if (time := parse_time(it.get("timestamp", "")))), 0.0)
    yield now
    started = {}
    for event in session.events:
        for line in map(json.loads, event.lines):
            now = parse_time(line.get("timestamp", "")) or now
            blocks = line["message"]["content"] if line["type"] == "assistant" else ()
            started |= {it["id"]: now for it in blocks if isinstance(it, dict) and "id" in it}
        if "tool_name" in event.fields:
            yield started.get(event.fields["tool_use_id"], now)
        yield now


def play_session(clone: Path, session: Session, folder: Path) -> Counter[str]:
    root, times, clock = folder / "project", hook_times(session), mock.Mock()
    os.environ.update(HOME=str(folder), DRIFTCTL_HOME=str(folder / "stores"), CLAUDE_PROJECT_DIR=str(root))
    sessions.check_out(clone, session, root)

    def deliver(payload: bytes) -> bytes:
        clock.time.return_value = next(times)
        return sessions.in_process(payload)

    with mock.patch("driftctl.guard.context.time", clock):
        sessions.play(session, root, deliver)
    found = [it for it in Project(root).findings() if it.kind in (*TIMED, *SIGNAL_KINDS)]
    for finding in found:
        print(f"  hooks {session.name} {finding.kind}: {finding.message}", flush=True)
    return Counter(hook_sessions=1, hook_findings=len(found))


def measure(clone: Path, only: str | None, *, with_hooks: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, _, path, _ in saved_transcripts(clone):
        if only is None or name in only:
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "session.jsonl")).write_bytes(git(clone, "show", f"{BRANCH}:{path}"))
                try:
                    counts.update(audit_session(name, list(read_runs(file))))
                except DriftError:
                    counts["unread"] += 1
    for session in read_sessions(clone, sessions.MAX_CALLS) if with_hooks else ():
        if only is None or session.name in only:
            with tempfile.TemporaryDirectory() as folder:
                counts.update(play_session(clone, session, Path(folder).resolve()))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--only", type=Path)
    parser.add_argument("--hooks", action="store_true")
    options = parser.parse_args()
    total = Counter(findings=0)
    for clone in options.clones:
        counts = measure(clone, options.only and options.only.read_text(), with_hooks=options.hooks)
        print(clone, dict(counts), flush=True)
        total.update(counts)
    print("total", dict(total))


if __name__ == "__main__":
    main()
