"""Time every hook of real Claude Code sessions, with the daemon, against a bare Python start.

    python benchmarks/session_hooks.py CLONE... [--sessions 3] [--pause 0.05]

The sessions are played as in `sessions.py`, with each hook as a process. The first hook takes the first snapshot and
starts the daemon, and the session goes on once that is ready. A bare start is timed before every fifth hook, and each
hook is compared with the median of its session. A pause before each call stands for the model's reply.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles

from hook_speed import DRIFTCTL
from plumbing import SCRIPT
from recorded_sessions import Session, read_sessions
from sessions import MAX_CALLS, MIN_EDITS, check_out, play


def run(*command: str | Path, stdin: bytes = b"") -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - start, output


def measure(clone: Path, session: Session, folder: Path, pause: float) -> list[tuple[str, float]]:
    """Return the kind of each hook, and its time in bare starts."""
    root, times, bare = folder / "project", [], []
    os.environ.update(HOME=str(folder), DRIFTCTL_HOME=str(folder / "stores"), CLAUDE_PROJECT_DIR=str(root))
    check_out(clone, session, root)
    os.chdir(root)

    def send(payload: bytes) -> bytes:
        fields = json.loads(payload)
        hook, is_edit = fields["hook_event_name"], fields.get("tool_name") in ("Edit", "MultiEdit", "Write")
        time.sleep(0 if hook.startswith("Post") else pause)
        if len(times) % 5 == 0:
            bare.append(run(sys.executable, "-c", "pass")[0])
        seconds, reply = run(*DRIFTCTL, "agent-event", "claude-code", stdin=payload)
        times.append((hook + " of an edit" * is_edit, seconds))
        if len(times) == 1:
            run(SCRIPT, "daemon", "start")
        return reply

    try:
        play(session, root, send)
        status = json.loads(run(SCRIPT, "status", "--json")[1])
    finally:
        run(SCRIPT, "daemon", "stop")
    assert not status["degraded"], status["degraded"]  # A failing hook would look fast.
    return [(kind, seconds / median(bare)) for kind, seconds in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", nargs="+", type=lambda it: Path(it).resolve())
    parser.add_argument("--sessions", type=int, default=3, help="from each clone")
    parser.add_argument("--pause", type=float, default=0.05, help="seconds")
    args = parser.parse_args()
    ratios = defaultdict(list)
    for clone in args.clones:
        sessions = [it for it in read_sessions(clone, MAX_CALLS) if len(it.edits) >= MIN_EDITS]
        for session in random.Random(0).sample(sessions, min(args.sessions, len(sessions))):
            with tempfile.TemporaryDirectory() as folder:
                for kind, ratio in measure(clone, session, Path(folder), args.pause):
                    ratios[kind].append(ratio)
                os.chdir("/")
    ratios["all hooks"] = [it for samples in ratios.values() for it in samples]
    for kind, samples in ratios.items():
        percentiles = quantiles(samples * 2, n=100, method="inclusive")
        cells = ", ".join(f"p{n} {percentiles[n - 1]:.1f}" for n in (50, 90, 99))
        print(f"{kind:<32}{len(samples):>6}  {cells}, slowest {max(samples):.1f}")


if __name__ == "__main__":
    main()
