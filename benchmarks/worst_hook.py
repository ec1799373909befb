"""Time the slowest agent hook while a library is vendored, a build makes many files, or large files are first met.

    python benchmarks/worst_hook.py [vendored] [built] [images] [--edits 15]

Each case runs with the daemon and without. The large change is followed by edits, one a second, and each has to get
a step of its own. At the end the store has to hold every file. The peer is `git add -A` of the same change.
The library is Python's own, without its tests. The images are 1.4 GB of random bytes.
"""

import argparse
import os
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from hook_speed import Session
from plumbing import git

Files = Iterator[tuple[str, bytes]]


def vendored() -> Files:
    library = Path(sysconfig.get_path("stdlib"))
    files = [it for it in sorted(library.rglob("*.py")) if not {"test", "tests", "site-packages"} & {*it.parts}]
    return ((f"sdk/{it.relative_to(library)}", it.read_bytes()) for it in files[-668:])


def built() -> Files:
    return ((f"build/{n % 250}/chunk{n}.js", b"export const chunk%d = () => %d;\n" % (n, n)) for n in range(50_000))


def images() -> Files:
    return ((f"images/{n % 20}/{n}.jpg", os.urandom(2_000_000)) for n in range(700))


CASES = {"vendored": vendored, "built": built, "images": images}


def write(root: Path, files: Files) -> None:
    for name, content in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def measure(base: Path, case: str, edits: int, *, daemon: bool) -> None:
    session, times = Session(base, daemon=daemon, replies=10, cpu=False), []
    if case == "images":
        write(session.root, images())
    times.append(session.hook("SessionStart", source="startup"))
    times.append(session.hook("UserPromptSubmit", prompt="Raise the numbers"))
    try:
        if case != "images":
            call = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "make"}
            times.append(session.hook("PreToolUse", **call))
            write(session.root, CASES[case]())
            times.append(session.hook("PostToolUse", **call, tool_response={"stdout": ""}))
        start, ready = time.perf_counter(), 0.0
        for n in range(edits):
            times += (seconds for name, seconds in session.call("edit", n).items() if name != "bare")
            time.sleep(1)
            ready = ready or (0 if session.json("status")["pending_steps"] else time.perf_counter() - start)
        session.json("drift")
        ready = ready or time.perf_counter() - start
        status, steps = session.json("status"), session.json("log")["steps"]
    finally:
        session.close()
    assert [[it["path"] for it in step["changes"]] for step in steps[-edits:]] == [
        [f"src/m{n}.py"] for n in range(edits)
    ]
    assert len(steps) == edits + (1 if case == "images" else 2), "The large change is not one step."
    start = time.perf_counter()
    git(session.root, "add", "-A")
    peer = time.perf_counter() - start
    assert status["files"] == git(session.root, "ls-files", "-z").count(b"\0"), "A file is not stored."
    slowest, second = sorted(times, reverse=True)[:2]
    print(f"{case}, {'with' if daemon else 'without'} the daemon: slowest hook {slowest:.2f} s, next {second:.2f} s")
    print(f"  {slowest / peer:.2f} of git's {peer:.1f} s; stored and analyzed in {ready:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--edits", type=int, default=15)
    args = parser.parse_args()
    for case in args.cases or CASES:
        for daemon in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder), case, args.edits, daemon=daemon)


if __name__ == "__main__":
    main()
