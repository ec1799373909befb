"""Count how often each guard rule fires on recorded runs, and print sample findings with their context.

python benchmarks/guard_rules.py DATA... [--show KIND]... [--sample 20]

Each DATA is a file, or a folder of transcripts. Every rule is on, and a run that several files hold counts once.
"""

import argparse
import random
import time
from collections import Counter
from pathlib import Path

from driftctl.config.settings import Settings
from driftctl.guard.audit import AuditedRun, audit
from driftctl.model.calls import RuleHit, ToolUse
from driftctl.system.reporter import Reporter
from driftctl.text.decoding import printable
from driftctl.text.phrases import shortened
from driftctl.toolcalls.tool_input import input_text
from driftctl.transcripts.read_runs import read_runs

GROUPS = {True: "successful", False: "failed", None: "unlabelled"}


def files_in(data: Path) -> list[Path]:
    return sorted(it for it in data.rglob("*") if it.suffix in (".jsonl", ".traj", ".xz")) if data.is_dir() else [data]


def print_rates(runs: list[AuditedRun]) -> None:
    for success, label in GROUPS.items():
        if group := [run for run in runs if run.success is success]:
            print(f"  {len(group):,} {label} runs, {sum(run.calls for run in group):,} calls")
            fired = Counter(kind for run in group for kind in {hit.kind for hit in run.hits})
            for kind, count in sorted(fired.items()):
                print(f"    {kind:<18} {count:>5}  {count / len(group):6.2%}")


def print_context(audited: AuditedRun, hit: RuleHit) -> None:
    print(f"\n{audited.file} {audited.name} {GROUPS[audited.success]}\n{hit.kind}: {hit.message}")
    run = next(it for it in read_runs(audited.file) if it.name == audited.name)
    number = 0
    for event in run.events:
        number += isinstance(event, ToolUse)
        if not max(hit.first_call or hit.call, hit.call - 9) <= number <= hit.call:
            continue
        if isinstance(event, ToolUse):
            tool_input = shortened(input_text(event.tool, event.input), 150)
            result_text = printable(shortened(event.result, 90))
            print(f"  {number} {event.tool} {tool_input} {'FAILED' if event.failed else '->'} {result_text}")
        elif number == hit.call and not hit.first_call:
            print(f"  {'thinks' if event.is_reasoning else 'says'}: {shortened(event.text, 600)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--show", action="append", default=[], metavar="KIND")
    parser.add_argument("--sample", type=int, default=20)
    options = parser.parse_args()
    for data in options.data:
        files, started = files_in(data), time.process_time()
        result = audit(files, Settings(rules_off=frozenset()), Reporter())
        seconds = time.process_time() - started
        print(
            f"{data.name}: {len(files)} files, {len(result.unreadable)} unread, "
            f"{result.copies:,} copies, {seconds:.0f} s"
        )
        print_rates(list(result.runs))
        for kind in options.show:
            found = [(run, hit) for run in result.runs for hit in run.hits if hit.kind == kind]
            for run, hit in random.Random(0).sample(found, min(options.sample, len(found))):
                print_context(run, hit)


if __name__ == "__main__":
    main()
