"""Time step 10,000 against step 100, as whole processes, and compare the sizes after `store gc` and `git gc`.

python benchmarks/long_history.py [--steps 10000]

Two small projects get the same kind of history: edits to 20 files, half of them to one function, with a prompt and a
test run every ten steps, and a new session every 200.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from plumbing import SCRIPT, driftctl, git

from driftctl.agents.hook import respond
from driftctl.config.settings import Settings
from driftctl.model.prompts import Spend
from driftctl.project.inotify_detector import InotifyDetector
from driftctl.project.open import ProjectCache, open_project
from driftctl.record.snapshot import SnapshotOptions, take_snapshot
from driftctl.storage.location import OpenMode, locate

FUNCTION = "def rate_{0}(amount):\n    return amount * {1}\n\n\n"


def edit(root: Path, file: int, function: int, value: int) -> None:
    path = root / f"part{file % 4}/rates{file}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    parts = path.read_text().split("def ")[1:] if path.exists() else []
    functions = [f"def {it}" for it in parts] or [FUNCTION.format(f"{file}_{n}", 0) for n in range(10)]
    functions[function] = FUNCTION.format(f"{file}_{function}", value)
    path.write_text("".join(functions))


def record_steps(root: Path, steps: int, *, session_steps: int = 200, prompt_steps: int = 10) -> None:
    """With no `prompt_steps` there are no prompts, and the edits go back and forth, so that many have a finding."""

    def hook(task: str, event: str, **fields: object) -> None:
        payload = {"session_id": task, "cwd": str(root), "hook_event_name": event, **fields}
        respond(["agent-event", "claude-code", "-C", str(root)], json.dumps(payload).encode())

    rng = random.Random(1)
    for file in range(20):
        edit(root, file, 0, 0)
    location = locate(root)
    with closing(InotifyDetector(location)) as change_detector, closing(ProjectCache(location, change_detector)):
        for step in range(steps):
            task = f"task {step // session_steps}"
            if prompt_steps and step % prompt_steps == 1:
                hook(task, "UserPromptSubmit", prompt=f"Raise rate_0_0 for item{step} in zone{rng.randrange(10**6)}")
            busiest = 0 if prompt_steps else step // 20 % 20
            place = (busiest, 0) if step % 2 else (rng.randrange(20), rng.randrange(10))
            edit(root, *place, step + 1 if prompt_steps or not step % 2 else step % 4)
            with open_project(location, OpenMode.CREATE, settings=Settings()) as project:
                take_snapshot(project, SnapshotOptions(task=task, actor="agent", spend=Spend(0.01)))
            for event in ("PreToolUse", "PostToolUse") if prompt_steps and step % 10 == 9 else ():
                call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "tool_use_id": str(step)}
                hook(task, event, **call, tool_response={"stdout": f"{step} passed in 0.1s"})


def compare_times(title: str, roots: list[Path]) -> None:
    def seconds(root: Path) -> float:
        edit(root, 0, 0, time.time_ns())
        start = time.perf_counter()
        subprocess.run([SCRIPT, "snapshot", "-C", root], capture_output=True, check=True)
        return time.perf_counter() - start

    runs = [[seconds(root) for root in roots] for _ in range(31)]
    short, long = (median(column) * 1000 for column in zip(*runs, strict=True))
    print(f"{title}: {long:.0f} ms against {short:.0f} ms at step 100; ratio {median(b / a for a, b in runs):.2f}")


def compare_sizes(root: Path, scratch: Path) -> None:
    shadow = Path(driftctl("store", "path", "-C", root)["path"], "shadow.git")
    peer = shutil.copytree(shadow, scratch / "peer.git")
    git(peer, "gc", "--quiet", "--prune=now")
    driftctl("store", "gc", "-C", root)
    ours, theirs = (sum(it.stat().st_size for it in folder.rglob("*") if it.is_file()) for folder in (shadow, peer))
    print(f"after gc: {ours / 1e6:.2f} MB against git's {theirs / 1e6:.2f} MB; ratio {ours / theirs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=10_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRIFTCTL_HOME"] = f"{scratch}/stores"
        roots = [Path(scratch, "short"), Path(scratch, "long")]
        for root, steps in zip(roots, (100, args.steps), strict=True):
            record_steps(root, steps)
        compare_times("cold", roots)
        try:
            for root in roots:
                driftctl("daemon", "start", "-C", root)
            compare_times("with the daemon", roots)
        finally:
            for root in roots:
                driftctl("daemon", "stop", "-C", root)
        compare_sizes(roots[1], Path(scratch))


if __name__ == "__main__":
    main()
