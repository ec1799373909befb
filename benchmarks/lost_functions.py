"""Count the real commits that `function-lost` would have blocked, and the deliberate deletions that it catches.

python benchmarks/lost_functions.py CLONE [--commits 1000] [--cases 100]
"""

import argparse
import os
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from plumbing import code_files, driftctl, nodes_below, parser_for, patch_between

from driftctl.config.settings import Settings
from driftctl.model.findings import Kind, Severity
from driftctl.model.source import Function
from driftctl.precommit.check import check
from driftctl.source.source_cache import FileVersion
from driftctl.storage.location import locate
from driftctl.system.reporter import Reporter


def list_errors(clone: Path, commits: int, store: Path) -> None:
    """Replay the commits and print every error. The reader must judge which are false positives."""
    replay = driftctl("replay", "-C", clone, "--max", commits + 1, "--store", store)
    heads = {step["step"]: step["head"] for step in driftctl("log", "--store", store)["steps"]}
    errors = [finding for finding in replay["findings"] if finding["severity"] == "error"]
    for error in errors:
        print(heads[error["step"]][:10], error["message"])
    print(f"errors on {len({error['step'] for error in errors})} of {replay['steps'] - 1} commits")


def called_functions(files: list[FileVersion]) -> list[tuple[FileVersion, Function]]:
    """Return the top-level functions whose name is defined once and that are called from outside their own body.

    A call counts if it uses the bare name, or qualifies it with the name of the function's module.
    """
    calls = defaultdict(list)
    for file in files:
        assert file.grammar
        for node in nodes_below(parser_for(file.grammar).parse(file.raw).root_node):
            if node.type in ("call", "call_expression") and (callee := node.child_by_field_name("function")):
                owner, _, name = (callee.text or b"").decode(errors="replace").replace("::", ".").rpartition(".")
                calls[name].append((file, node.start_byte, owner))
    definitions = Counter(function.name for file in files for function in file.outline.functions)
    return [
        (file, it)
        for file in files
        for it in file.outline.functions
        if not it.container and definitions[it.name] == 1
        if any(
            owner in ("", Path(file.path).stem, Path(file.path).parent.name)
            and not (caller is file and it.start_byte <= offset < it.end_byte)
            for caller, offset, owner in calls[it.name]
        )
    ]


def plant_deletions(clone: Path, count: int) -> None:
    candidates = called_functions(code_files(clone))
    cases = random.Random(1).sample(candidates, min(count, len(candidates)))
    caught = 0
    for file, function in cases:
        patch = patch_between(file.path, file.raw, file.raw[: function.start_byte] + file.raw[function.end_byte :])
        findings = check(locate(clone), Settings(), Reporter(), patch)
        if any(
            (it.kind, it.severity, it.function) == (Kind.FUNCTION_LOST, Severity.ERROR, function.name)
            for it in findings
        ):
            caught += 1
        else:
            print("missed", function.path, function.name)
    print(f"caught {caught} of {len(cases)} planted deletions")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--cases", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("DRIFTCTL_HOME", scratch)
        if args.commits:
            list_errors(args.clone, args.commits, Path(scratch, "replay"))
        plant_deletions(args.clone, args.cases)


if __name__ == "__main__":
    main()
