"""Play real Claude Code sessions through the hooks, each with a planted detour, and count what driftctl says.

python benchmarks/sessions.py CLONE... [--sessions 25] [--out FOLDER] [--list]

CLONE has the branch `entire/checkpoints/v1`, as entireio/cli does. Edits are applied, and no command is run. The detour
is up to three edits of another session, in files that this one leaves alone. People asked for nearly all real edits, so
a real step that is called off goal is counted as a false alarm.

Up to 160 calls of a session are played. The weights of distance were tuned on entireio/cli, FSM1/cipher-box,
PackmindHub/context-evaluator, obsessiondb/chkit, melagiri/code-insights, marcus-sa/brain, hutusi/amytis and
ClusterCockpit/cc-backend. Two rules come from the manual's own sample: a message sent during a run is evidence, and a
revert that quotes the old text is a note.

A model labelled the manual's warnings from the prompt, the replies and the diff. They are all the open warnings of its
table's sessions, of 81 of marcus-sa/brain, of 23 of melagiri/code-insights, and of some of
PackmindHub/context-evaluator. The labelled off-goal steps are from the table's first two repositories.
"""

import argparse
import json
import os
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from subprocess import CalledProcessError

from plumbing import git
from recorded_sessions import Event, Session, read_sessions

from driftctl import Project
from driftctl.agents.hook import respond
from driftctl.drift.tree import build_goal_tree
from driftctl.project.open import open_project
from driftctl.storage.location import OpenMode, locate
from driftctl.system.reporter import Reporter
from driftctl.text.path_kinds import is_documentation

MAX_CALLS, MIN_EDITS, DETOUR_EDITS = 160, 8, 3


def edits_by_prompt(session: Session) -> list[list[Event]]:
    turns = groupby(session.events, lambda it: it.hook == "UserPromptSubmit")
    return [edits for _, events in turns if len(edits := [it for it in events if it.path]) > 1]


def with_detour(session: Session, others: Sequence[Session]) -> Session:
    rng, touched = random.Random(session.name), {it.path for it in session.edits}
    detours = []
    for other in (it for it in others if it is not session):
        for edits in edits_by_prompt(other):
            usable = [it for it in edits if it.path and it.path not in touched and not is_documentation(it.path)]
            detours += [(other, usable[:DETOUR_EDITS])] if len(usable) > 1 else []
    if not detours or not (turns := edits_by_prompt(session)):
        return session
    (other, edits), previous = rng.choice(detours), rng.choice(rng.choice(turns)[1:])
    planted = [
        replace(
            it,
            fields=json.loads(json.dumps(it.fields).replace(other.folder, session.folder)),
            lines=[],
            is_planted=True,
        )
        for it in edits
    ]
    position = next(n for n, it in enumerate(session.events) if it is previous) + 1
    return replace(session, events=[*session.events[:position], *planted, *session.events[position:]])


def write(root: Path, path: str, text: str | None) -> None:
    (file := root / path).parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    if text is not None:
        file.write_bytes(text.encode(errors="replace"))


def check_out(clone: Path, session: Session, root: Path) -> None:
    """Commit the base's files, with each edited file as its first edit found it."""
    root.mkdir(parents=True)
    git(root, "init", "-q")
    objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (root / ".git/objects/info/alternates").write_bytes(objects)
    git(root, "config", "core.symlinks", "false")
    git(root, "read-tree", session.base)
    with suppress(CalledProcessError):  # A partial clone may lack large files.
        git(root, "checkout-index", "--all")
    for path, text in {it.path: it.before for it in reversed(session.edits) if it.path}.items():
        write(root, path, text)
    git(root, "add", "--all")
    git(root, "commit", "-qm", "base")


def in_process(payload: bytes) -> bytes:
    return respond(["claude-code"], payload).output


def play(session: Session, root: Path, deliver: Callable[[bytes], bytes] = in_process) -> list[str]:
    """Send the hooks, and return what they told the agent or the user."""
    transcript, messages = root.with_name("transcript.jsonl"), []

    def send(hook: str, fields: dict[str, object]) -> None:
        payload = {"session_id": session.name, "transcript_path": str(transcript), "hook_event_name": hook} | fields
        text = json.dumps(payload | {"cwd": str(root)}).replace(session.folder, str(root))
        if (reply := deliver(text.encode())) and hook != "SessionStart":
            messages.append(reply.decode())

    send("SessionStart", {"source": "startup"})
    Project(root).findings()  # Finish the index, as the daemon would.
    for event in session.events:
        with transcript.open("a") as file:
            file.writelines(f"{it}\n" for it in event.lines)
        if event.path:
            write(root, event.path, event.before)
        if "tool_name" in event.fields:
            send("PreToolUse", {key: event.fields[key] for key in ("tool_name", "tool_input", "tool_use_id")})
        if event.path:
            write(root, event.path, event.after)
        send(event.hook, event.fields)
    return messages


def score(clone: Path, session: Session, folder: Path) -> tuple[Counter[str], list[str]]:
    """Return the counts, and a line for each warning, message and real step that is off goal."""
    root = folder / "project"
    os.environ.update(HOME=str(folder), DRIFTCTL_HOME=str(folder / "stores"), CLAUDE_PROJECT_DIR=str(root))
    check_out(clone, session, root)
    foreign = {it.path for it in session.edits if it.is_planted and it.path}
    messages = [it for it in play(session, root) if not any(path in it for path in foreign)]
    project = Project(root)
    with open_project(locate(root), OpenMode.READ, Reporter()) as opened:
        nodes = [it for it in build_goal_tree(opened, everything=True).nodes if it.prompt]
    planted = [it for it in nodes if any(file.path in foreign for file in it.work.files)]
    real = {it.step: it for it in nodes if it not in planted}
    findings = [it for it in project.findings() if it.step in real and it.path not in foreign]
    warnings, off_goal = [it for it in findings if it.severity != "note"], [it for it in real.values() if it.off_goal]
    counts = Counter(
        sessions=1,
        real=len(real),
        off_goal=len(off_goal),
        no_verdict=sum(it.distance is None for it in real.values()),
        planted=len(planted),
        caught=sum(it.off_goal for it in planted),
        warnings=len(warnings),
        notes=len(findings) - len(warnings),
        messages=len(messages),
    )
    lines = [f"step {it.step} is off goal: {', '.join(file.path for file in it.work.files)}" for it in off_goal]
    lines += [f"step {it.step} {it.kind}: {it.message}" for it in warnings] + [f"told: {it.strip()}" for it in messages]
    return counts, [f"{session.name} {it}" for it in lines]


def summary(counts: Counter[str]) -> str:
    per_100 = {key: 100 * count / max(1, counts["real"]) for key, count in counts.items()}
    return (
        "{sessions} sessions, {real} real steps, {planted} planted. ".format_map(counts)
        + f"Planted steps off goal: {counts['caught'] / max(1, counts['planted']):.0%}. For each 100 real steps: "
        + ", ".join(
            f"{per_100.get(it, 0):.1f} {it}" for it in ("off_goal", "no_verdict", "warnings", "notes", "messages")
        )
    ).replace("_", " ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--sessions", type=int, default=25, help="at most this many of each clone, drawn at random")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep each session's project and store")
    parser.add_argument("--list", action="store_true", help="print the warnings, messages and off-goal steps")
    args = parser.parse_args()
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor() as pool:
        for clone in map(Path.resolve, args.clones):
            usable = [it for it in read_sessions(clone, MAX_CALLS) if len(it.edits) >= MIN_EDITS]
            chosen = random.Random(1).sample(usable, min(args.sessions, len(usable)))
            out = (args.out or Path(scratch)).resolve()
            jobs = [pool.submit(score, clone, with_detour(it, usable), out / Path(it.name).name) for it in chosen]
            counts: Counter[str] = Counter()
            for own, lines in (it.result() for it in jobs):
                counts.update(own)
                print(*(f"{it}\n" for it in lines if args.list), sep="", end="", flush=True)
            print(f"{clone}: {summary(counts)}", flush=True)
            total.update(counts)
    print(summary(total))


if __name__ == "__main__":
    main()
