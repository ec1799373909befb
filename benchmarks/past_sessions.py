"""Replay real sessions, and compare the files, the time and the memory with claude-file-recovery and with `audit`.

python benchmarks/past_sessions.py CLONE... [--sessions 100] [--client Codex] [--peer PROGRAM] [--analyze] [--list]

CLONE has the branch `entire/checkpoints/v1`, as entireio/cli does. PROGRAM is `claude-file-recovery`, from PyPI. Each
file that a session edited is compared, as it is after that session's last edit, with two things not made by
driftctl: the text that Claude Code's own report of the last edit implies, and the versions that the authors committed.
A formatter or a later edit keeps many correct files from being among those. Times are CPU times.
"""

import argparse
import hashlib
import json
import os
import random
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from plumbing import DRIFTCTL, git
from recorded_sessions import BRANCH, saved_transcripts

from driftctl.storage.journal.journal import open_journal
from driftctl.storage.shadow.repository import Shadow
from driftctl.worktree.git.commits import Objects

Files = dict[str, str | None]
"""The text of each edited file, or None if the transcript does not hold all of it."""


def lines_of(transcript: Path) -> Iterator[dict[str, Any]]:
    """Yield the lines, with those of subagents unwrapped."""
    for line in transcript.read_bytes().splitlines():
        with suppress(ValueError, AttributeError):
            entry = json.loads(line)
            data = entry.get("data") or {}
            yield data["message"] if data.get("type") == "agent_progress" else entry


def text_after(given: dict[str, Any], report: dict[str, Any], earlier: str | None) -> str | None:
    if "content" in given:
        return str(given["content"])
    before = report.get("originalFile")
    if before is None or before.count("REDACTED") > (earlier or "").count("REDACTED"):  # The publisher masked it.
        before = earlier
    text = before
    for edit in given.get("edits", [given]):
        old, new = report.get("oldString", edit["old_string"]), report.get("newString", edit["new_string"])
        if text is None or old not in text:
            return None
        text = text.replace(old, new, -1 if edit.get("replace_all") else 1)
    growth = sum(it["newLines"] - it["oldLines"] for it in report.get("structuredPatch", ()))
    if before and text and not new and text.count("\n") - before.count("\n") == growth + 1:
        return before.replace(f"{old}\n", "", 1)  # The client's own diff shows that the line's end went too.
    return text


def edited_by_claude_code(transcript: Path, counted: set[str]) -> tuple[str, str, Files]:
    """Return the session's id, its folder and its files, without those that a later `rm` or `mv` names."""
    session, folder, calls, files = "", "", {}, Files()
    for entry in lines_of(transcript):
        session, folder = entry.get("sessionId", session), folder or entry.get("cwd", "")
        content, report = (entry.get("message") or {}).get("content"), entry.get("toolUseResult")
        for block in content if isinstance(content, list) else ():
            if block.get("type") == "tool_use":
                calls[block["id"]] = block
            elif (call := calls.pop(block.get("tool_use_id"), None)) and call["id"] not in counted:
                counted.update({call["id"]} - {"REDACTED"})  # A fork repeats its parent's calls.
                path = call["input"].get("file_path", "")
                if call["name"] in ("Edit", "MultiEdit", "Write") and not block.get("is_error"):
                    files[path] = text_after(call["input"], report if isinstance(report, dict) else {}, files.get(path))
                for operands in re.findall(r"\b(?:rm|mv) ([^&;|\n]*)", str(call["input"].get("command"))):
                    names = {Path(it.strip("'\"")).name for it in operands.split()}
                    files = {it: text for it, text in files.items() if names.isdisjoint(Path(it).parts)}
    return session, folder, files


def edited_by_codex(transcript: Path, counted: set[str]) -> tuple[str, str, Files]:
    header, *payloads = (it.get("payload", {}) for it in lines_of(transcript))
    files = Files()
    for event in (it for it in payloads if it.get("success") and "changes" in it and it["call_id"] not in counted):
        counted.add(event["call_id"])
        for path, change in event["changes"].items():
            files.pop(path, None)
            if change["type"] != "delete":
                files[change.get("move_path") or path] = change.get("content")
    return header["id"], header["cwd"], files


def measure(*command: str | Path, home: Path) -> tuple[float, float]:
    """Return a command's CPU seconds and its peak megabytes."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
    process = subprocess.Popen(command, env=environment, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, command[:8]))} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def last_edits(store: Path, shadow: Shadow) -> dict[str | None, str]:
    """Return the commit of each conversation's last edit."""
    with open_journal(store) as journal:
        tasks = journal.tasks()
    return {tasks[step.session]: commit for commit, step in shadow.steps_after(None) if step.cause == "edit"}


def run_peer(program: str, transcripts: Sequence[Path], folders: Sequence[str], home: Path) -> tuple[float, float]:
    """The peer keeps only the last version of a path, so each session is moved to a folder of its own."""
    for number, (transcript, folder) in enumerate(zip(transcripts, folders, strict=True)):
        (copy := home / f".claude/projects/{number}" / transcript.name).parent.mkdir(parents=True)
        key = rb'("(?:cwd|file_path|filePath)": ?")' + re.escape(folder.encode())
        copy.write_bytes(re.sub(key, rb"\1/session-%d" % number, transcript.read_bytes()))
    return measure(program, "extract-files", "--output", home / "recovered", home=home)


def compare(clone: Path, args: argparse.Namespace, home: Path) -> None:
    saved = [(name, path) for name, client, path, _ in saved_transcripts(clone) if client == args.client]
    transcripts = []
    for name, path in random.Random(1).sample(saved, min(args.sessions, len(saved))):
        transcripts.append(home / f"{Path(name).name}.jsonl")
        transcripts[-1].write_bytes(git(clone, "cat-file", "blob", f"{BRANCH}:{path}"))
    transcripts.sort(key=lambda it: it.stat().st_size)
    git(home, "clone", "--quiet", "--shared", "--no-checkout", clone, project := home / "project")
    with suppress(subprocess.CalledProcessError):  # A partial clone may lack large files.
        git(project, "read-tree", "HEAD")
        git(project, "checkout-index", "--all")
    options = ("--repo", project, "--store", store := home / "store")
    costs = {
        "audit": measure(*DRIFTCTL, "audit", *transcripts, home=home),
        "replay": measure(*DRIFTCTL, "replay", *options, "--transcript", *transcripts, home=home),
    }
    if args.analyze:
        costs["the first `drift`"] = measure(*DRIFTCTL, "drift", *options, home=home)
    counted: set[str] = set()
    sessions = [
        (edited_by_codex if args.client == "Codex" else edited_by_claude_code)(it, counted) for it in transcripts
    ]
    if args.peer:
        costs["peer"] = run_peer(args.peer, transcripts, [folder for _, folder, _ in sessions], home)
    shadow, counts = Shadow(store / "shadow.git"), Counter[str]()
    ends = last_edits(store, shadow)
    with closing(Objects(clone)) as objects:
        for number, (session, folder, files) in enumerate(sessions):
            for absolute, text in files.items():
                if (path := absolute.removeprefix(f"{folder}/")) == absolute or path.startswith(".git/"):
                    continue
                entry = shadow.entry(ends[session], path) if session in ends else None
                recovered = home / f"recovered/session-{number}" / path
                results = {
                    "replay": entry and shadow.read(entry.blob),
                    "peer": recovered.is_file() and recovered.read_bytes(),
                }
                counts.update(edited=1, known=text is not None)
                for name, content in results.items():
                    if isinstance(content, bytes):
                        blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
                        counts[f"{name} exact"] += text is not None and content == text.encode(errors="replace")
                        counts[f"{name} committed"] += objects.size(blob) is not None
                if args.list and text is not None and results["replay"] != text.encode(errors="replace"):
                    print(f"  {'differs' if entry else 'missing'}: {session} {path}")
    size = sum(it.stat().st_size for it in transcripts) / 1e6
    print(f"{clone}: {len(transcripts)} sessions, {size:.0f} MB, {counts['edited']} files, {counts['known']} known")
    for name, (seconds, megabytes) in costs.items():
        line = f"  {name}: {seconds:.1f} s ({seconds / costs['audit'][0]:.1f} times audit), {megabytes:.0f} MB"
        if name in ("replay", "peer"):
            exact, committed = counts[f"{name} exact"], counts[f"{name} committed"]
            line += f", {exact} exact ({exact / max(1, counts['known']):.1%}), {committed} as committed"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--sessions", type=int, default=100, help="at most this many of each clone, drawn at random")
    parser.add_argument("--client", choices=("Claude Code", "Codex"), default="Claude Code")
    parser.add_argument("--peer", metavar="PROGRAM", help="the path of claude-file-recovery")
    parser.add_argument("--analyze", action="store_true", help="also time the analysis, which the first `drift` does")
    parser.add_argument("--list", action="store_true", help="print the files that are not exact")
    args = parser.parse_args()
    for clone in map(Path.resolve, args.clones):
        with tempfile.TemporaryDirectory() as scratch:
            compare(clone, args, Path(scratch))


if __name__ == "__main__":
    main()
