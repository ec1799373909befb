"""Time agent hooks as multiples of a bare Python start, which is measured between them.

    python benchmarks/hook_speed.py [--rounds N] [--cpu]

It makes a project of 300 files, and sends it Claude Code's payloads: with and without the daemon, and with a short
transcript and one of 50 MB. The transcript grows by a reply before each call. `--cpu` counts the hook process's own
CPU time, which is steadier on a busy machine but leaves out the daemon's work.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

DRIFTCTL = (sys.executable, "-c", "from driftctl.__main__ import main; main()")
BARE_PYTHON = (sys.executable, "-c", "pass")
CALLS = {
    "Read": lambda n: ("Read", {"file_path": f"src/m{n}.py"}),
    "grep": lambda n: ("Bash", {"command": f"grep -rn name{n} src | head"}),
    "command that changes nothing": lambda n: ("Bash", {"command": f"./report {n}"}),
    "edit": lambda n: ("Edit", {"file_path": f"src/m{n}.py", "old_string": "1", "new_string": "2"}),
}


class Session:
    def __init__(self, base: Path, *, daemon: bool, replies: int, cpu: bool) -> None:
        self.root, self.transcript, self.cpu, self.replies = base / "project", base / "transcript.jsonl", cpu, 0
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(base / "home"),
            "DRIFTCTL_DAEMON": str(int(daemon)),
        }
        (self.root / "src").mkdir(parents=True)
        for n in range(300):
            (self.root / f"src/m{n}.py").write_text(f"NAME{n} = 1\n")
        self.run("git", "init", "-q")
        self.add_replies(replies)

    def start(self) -> None:
        self.hook("SessionStart", source="resume")
        self.run(*DRIFTCTL, *(("daemon", "start") if self.env["DRIFTCTL_DAEMON"] == "1" else ("drift",)))
        self.hook("UserPromptSubmit", prompt="Raise the numbers")

    def json(self, *args: str) -> Any:
        return json.loads(subprocess.check_output([*DRIFTCTL, *args, "--json"], cwd=self.root, env=self.env))

    def add_replies(self, count: int) -> None:
        with self.transcript.open("a") as file:
            for _ in range(count):
                self.replies += 1
                message = {
                    "id": f"msg_{self.replies}",
                    "role": "assistant",
                    "model": "claude-sonnet-4-5",
                    "content": [{"type": "text", "text": "word " * 1000}],
                    "usage": {"input_tokens": 1000, "output_tokens": 100},
                }
                file.write(json.dumps({"type": "assistant", "message": message}) + "\n")

    def run(self, *argv: str, stdin: bytes = b"") -> float:
        start = time.perf_counter()
        child = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd=self.root, env=self.env)
        with child.stdin as pipe:
            pipe.write(stdin)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, argv
        return usage.ru_utime + usage.ru_stime if self.cpu else time.perf_counter() - start

    def hook(self, name: str, **fields: object) -> float:
        common = {"session_id": "s", "transcript_path": str(self.transcript), "cwd": str(self.root)}
        payload = json.dumps(common | fields | {"hook_event_name": name}).encode()
        return self.run(*DRIFTCTL, "agent-event", "claude-code", stdin=payload)

    def call(self, kind: str, n: int) -> dict[str, float]:
        tool, tool_input = CALLS[kind](n)
        call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": f"{kind} {n}"}
        output = "".join(f"src/m{n}.py:{line}: def name{n}(items, key):\n" for line in range(60))
        self.add_replies(1)
        times = {"bare": self.run(*BARE_PYTHON), "pre": self.hook("PreToolUse", **call)}
        if tool == "Edit":
            (self.root / tool_input["file_path"]).write_text(f"NAME{n} = 2\n")
        times["post"] = self.hook("PostToolUse", **call, tool_response={"stdout": output, "stderr": ""})
        times["batch"] = self.hook("PostToolBatch", tool_calls=[call | {"tool_response": output}])
        return times

    def close(self) -> None:
        """Stop the daemon, and assert that no hook failed, since a failing hook would look fast."""
        status = self.json("status")
        if self.env["DRIFTCTL_DAEMON"] == "1":
            self.run(*DRIFTCTL, "daemon", "stop")
        assert not status["degraded"] and status["tokens"], status


def measure(session: Session, rounds: int) -> None:
    for kind in CALLS:
        times = defaultdict(list)
        for n in range(rounds + 1):
            for name, seconds in session.call(kind, n).items():
                times[name] += [seconds] if n else []  # The first round compiles the modules.
        bare = statistics.median(times.pop("bare"))
        ratios = "  ".join(f"{name} {statistics.median(samples) / bare:4.1f}x" for name, samples in times.items())
        print(f"  {kind:<30}{ratios}   bare {bare * 1000:.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for daemon in (False, True):
            for length, replies in (("short", 10), ("50 MB", 10_000)):
                print(f"{'With' if daemon else 'Without'} the daemon, {length} transcript")
                session = Session(Path(folder, f"{daemon}{replies}"), daemon=daemon, replies=replies, cpu=options.cpu)
                try:
                    session.start()
                    measure(session, options.rounds)
                finally:
                    session.close()


if __name__ == "__main__":
    main()
