"""Time a snapshot and its analysis against git and jj: the first one, a cold one, and one with the daemon.

python benchmarks/step_speed.py FOLDER FILE [FOLDER FILE]... [--jj PROGRAM]

FILE is a Python or C file in FOLDER. It is edited, and restored at the end. jj's `.jj` there is removed again.
Times are of whole processes.

The manual's DJANGO is `pip install --target` of Django 5.2. Its LINUX is Debian's `linux-source-6.1`, without the
Debian lines that end its `.gitignore`.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

from plumbing import IDENTITY, SCRIPT, driftctl, git

GIT_STEP = f"git add -A && git update-ref HEAD $(git {' '.join(IDENTITY)} commit-tree -m step $(git write-tree))"
ROUNDS = 21


def timer(*command: str | Path, folder: Path, **variables: str) -> Callable[[], float]:
    def seconds() -> float:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, check=True)
        return time.perf_counter() - start

    return seconds


def time_edits(file: Path, tools: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Append a function to the file in each round, and time every tool on that edit."""
    line = "def probe_{0}(): return {0}\n" if file.suffix == ".py" else "int probe_{0}(void) {{ return {0}; }}\n"
    times: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(ROUNDS):
        with file.open("a") as opened:
            opened.write(line.format(file.stat().st_size))
        for name, tool in tools.items():
            times[name].append(tool())
    return times


def report(title: str, times: Mapping[str, list[float]]) -> None:
    cells = []
    for name, samples in times.items():
        ratio = median(a / b for a, b in zip(samples, times["git"], strict=True))
        cells.append(f"{name} {median(samples) * 1000:,.0f} ms ({ratio:.3f})")
    print(f"  {title:<16}", ", ".join(cells), flush=True)


def measure(folder: Path, file: Path, jj: str | None, scratch: Path) -> None:
    git(scratch, "init", "-q", "--bare", "git")
    tools = {
        "driftctl": timer(SCRIPT, "snapshot", "-C", folder, folder=folder),
        "git": timer("sh", "-c", GIT_STEP, folder=folder, GIT_DIR=f"{scratch}/git", GIT_WORK_TREE=str(folder)),
    }
    if jj:
        (scratch / "jj.toml").write_text('[snapshot]\nmax-new-file-size = "10MiB"\n')
        (scratch / "git/info/exclude").write_text(".jj/\n")
        timer(jj, "git", "init", "--no-colocate", folder=folder, JJ_CONFIG=f"{scratch}/jj.toml")()
        tools["jj"] = timer(jj, "util", "snapshot", folder=folder, JJ_CONFIG=f"{scratch}/jj.toml")
    files = [path for path in folder.rglob("*") if path.is_file()]
    print(f"{folder.name}: {len(files):,} files, editing {file.relative_to(folder)}. In brackets, the ratio to git.")
    for path in files:  # Otherwise the first tool would pay for a cold page cache.
        path.read_bytes()
    # driftctl goes last, because it then starts indexing in the background.
    first = {name: [tool()] for name, tool in reversed(tools.items())}
    indexing = timer(SCRIPT, "drift", "-C", folder, folder=folder)()
    report("first snapshot", dict(reversed(first.items())))
    print(f"  {'indexing':<16} {indexing:,.1f} s ({indexing / first['git'][0]:.1f})", flush=True)
    report("a step, cold", time_edits(file, tools))
    pid = driftctl("daemon", "start", "-C", folder)["pid"]
    try:
        report("with the daemon", time_edits(file, tools))
        rows = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,rss="]).splitlines()
        sizes = [f"{rss * 1024 / 1e6:.0f} MB" for *ids, rss in (map(int, it.split()) for it in rows) if pid in ids]
        print(f"  {'memory':<16} {', '.join(sizes)}, for the daemon and its reader")
    finally:
        driftctl("daemon", "stop", "-C", folder)
    status = driftctl("status", "-C", folder)
    assert (status["steps"], status["pending_steps"]) == (1 + 2 * ROUNDS, 0), "A step was not recorded or not analyzed."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", nargs="+", metavar="FOLDER FILE")
    parser.add_argument("--jj", default=shutil.which("jj"), help="by default the one on PATH, if any; '' for none")
    args = parser.parse_args()
    for name, relative_path in zip(args.pairs[::2], args.pairs[1::2], strict=True):
        folder = Path(name).resolve()
        jj = None if (folder / ".jj").exists() else args.jj
        original = (folder / relative_path).read_bytes()
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["DRIFTCTL_HOME"] = f"{scratch}/stores"
            try:
                measure(folder, folder / relative_path, jj, Path(scratch))
            finally:
                (folder / relative_path).write_bytes(original)
                if jj:
                    shutil.rmtree(folder / ".jj", ignore_errors=True)


if __name__ == "__main__":
    main()
