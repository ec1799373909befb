"""Score `diff --functions` against labelled renames and moves in real commits.

python benchmarks/function_tracking.py LABELS CLONES

LABELS is a tab-separated file with the columns repo, commit, kind, old_path, old_name, old_line, path, name and line,
and optionally sem. CLONES holds a clone of each `owner/name` as `owner+name` or `owner+name/repo`.

The repositories in LEFT_OUT are also scored by themselves. Do not study their misses when you change the matching:
their figure stands for code that it has never seen.

The matching was tuned on commons-io, commons-lang, javaparser, junit4, mockito, leakcanary, texar, dit and Chart.js.
Tuning also used about 800 unlabelled commits, whose links a model judged. They come from some of those nine and from
moshi, javapoet, kotlinpoet, plaid, sunflower, click, flask, jinja, httpx, requests, express, immer, superstruct and
hono. A script mapped the published labels to lines.
"""

import argparse
import csv
import tempfile
from pathlib import Path
from typing import Any

from plumbing import driftctl, file_changes, make_history

RENAMES_AND_MOVES = ("rename", "move", "move+rename")
LEFT_OUT = ("android/architecture-samples", "kkroening/ffmpeg-python", "square/okhttp")


def changed_functions(clone: Path, commit: str) -> Any:
    files = [it for it in file_changes(clone, commit) if it[0].endswith((".py", ".java", ".kt", ".js", ".ts"))]
    with tempfile.TemporaryDirectory() as scratch:
        history, store = Path(scratch, "history"), Path(scratch, "store")
        make_history(history, clone, [{path: blobs[side] for path, *blobs in files} for side in (0, 1)])
        driftctl("replay", "-C", history, "--store", store)
        return driftctl("diff", "--functions", "--store", store)["functions"]


def matches_label(function: dict[str, Any] | None, label: dict[str, str], prefix: str) -> bool:
    if not function or (function["path"], function["name"]) != (label[f"{prefix}path"], label[f"{prefix}name"]):
        return False
    return bool(function["start_line"] <= int(label[f"{prefix}line"]) <= function["end_line"])


def print_score(labels: list[dict[str, str]], results: dict[str, Any]) -> None:
    links = correct = found = 0
    for label in labels:
        before = next((it["before"] for it in results[label["commit"]] if matches_label(it["after"], label, "")), None)
        is_correct = label["kind"] != "introduced" and matches_label(before, label, "old_")
        links += before is not None
        correct += is_correct
        found += is_correct and label["kind"] in RENAMES_AND_MOVES
    moves = [label for label in labels if label["kind"] in RENAMES_AND_MOVES]
    peer = f" (sem: {sum(int(it['sem']) for it in moves) / len(moves):.1%})" if "sem" in labels[0] else ""
    print(f"  renames and moves found: {found} of {len(moves)}, {found / len(moves):.1%}{peer}")
    print(f"  links right: {correct} of {links}, {correct / links:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("clones", type=Path)
    args = parser.parse_args()
    labels = list(csv.DictReader(args.labels.read_text().splitlines(), delimiter="\t"))
    results = {}
    for repo, commit in sorted({(label["repo"], label["commit"]) for label in labels}):
        clone = args.clones.resolve() / repo.replace("/", "+")
        results[commit] = changed_functions(clone / "repo" if (clone / "repo").is_dir() else clone, commit)
    for title, group in (("All", labels), ("Left out of tuning", [it for it in labels if it["repo"] in LEFT_OUT])):
        if group:
            print(f"{title}, {len({it['repo'] for it in group})} repositories:")
            print_score(group, results)


if __name__ == "__main__":
    main()
