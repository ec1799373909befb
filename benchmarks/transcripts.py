"""Time reading real transcripts, relative to `json.loads`, and following and pricing one as a hook does.

python benchmarks/transcripts.py TRANSCRIPT...

The transcripts should be Claude Code's, one object to a line. Times are CPU times.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median

from driftctl.config.settings import MAX_TRANSCRIPT_LINE
from driftctl.model.calls import Usage
from driftctl.transcripts.entries import dedupe_usage
from driftctl.transcripts.pricing import Prices
from driftctl.transcripts.read_runs import read_runs
from driftctl.transcripts.tail import follow


def follow_to_end(path: Path) -> tuple[dict, list[Usage]]:
    update = follow("claude-code", str(path), None, MAX_TRANSCRIPT_LINE)
    usage = update.usage
    while update.is_behind:
        update = follow("claude-code", str(path), update.cursor, MAX_TRANSCRIPT_LINE)
        usage += update.usage
    return update.cursor, dedupe_usage(usage)


def time_reading(paths: list[Path]) -> None:
    counts: Counter[str] = Counter()
    ours = bare = 0.0
    for path in paths:
        start = time.process_time()
        runs = list(read_runs(path))
        middle = time.process_time()
        with path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    json.loads(line)
        ours, bare = ours + middle - start, bare + time.process_time() - middle
        counts.update(files=1, runs=len(runs), calls=sum(len(run.calls) for run in runs))
        if runs and runs[0].client == "claude-code":
            whole, live = sum(run.tokens or 0 for run in runs), sum(usage.tokens for usage in follow_to_end(path)[1])
            counts["with the same tokens read whole and followed" if whole == live else "with other tokens"] += 1
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    print(f"{megabytes:.0f} MB in {ours:.1f} s: {ours / bare:.1f} times json.loads alone")


def time_following(sample: Path, folder: Path) -> None:
    body = sample.read_bytes().rstrip(b"\n") + b"\n"
    line = json.dumps({"type": "assistant", "message": {"id": "new", "content": "Hi", "usage": {"input_tokens": 1}}})
    for size in (1 << 20, 200 << 20):
        path = folder / f"{size}.jsonl"
        path.write_bytes(body * max(size // len(body), 1))
        cursor, times = follow_to_end(path)[0], []
        for _ in range(200):
            with path.open("a") as file:
                print(line, file=file)
            start = time.process_time()
            cursor = follow("claude-code", str(path), cursor, MAX_TRANSCRIPT_LINE).cursor
            times.append(time.process_time() - start)
        print(f"one new line on {path.stat().st_size / 1e6:.0f} MB: {median(times) * 1000:.2f} ms")


def child_cpu_seconds(code: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", code], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_pricing() -> None:
    prices, usage = Prices(), Usage("reply", "claude-sonnet-4-5", 1)
    prices.cost(usage)
    script = "from driftctl.transcripts.pricing import Prices, Usage; Prices((), {!r}).cost({!r})"
    scripts = {
        "bare Python": "",
        "no cached rates": script.format({}, usage),
        "cached rates": script.format(prices.cache, usage),
    }
    rounds = [[child_cpu_seconds(code) for code in scripts.values()] for _ in range(9)]
    for name, times in zip(scripts, zip(*rounds, strict=True), strict=True):
        print(f"a new process, {name}: {median(times) * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcripts", type=Path, nargs="+")
    paths = sorted(parser.parse_args().transcripts, key=lambda path: path.stat().st_size)
    time_reading(paths)
    with tempfile.TemporaryDirectory() as folder:
        time_following(paths[len(paths) // 2], Path(folder))
    time_pricing()


if __name__ == "__main__":
    main()
