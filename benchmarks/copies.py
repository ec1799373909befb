"""Copy real functions into other files of their repository, and count how many driftctl and jscpd find.

python benchmarks/copies.py CLONE... [--cases 50] [--jscpd PROGRAM]

Each function has at least 8 lines and 60 tokens, and jscpd runs at its default thresholds. A copy whose called
functions are renamed too is not tried, because driftctl does not count it as one.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tree_sitter
from plumbing import code_files, nodes_below, parser_for, patch_between

from driftctl.config.settings import Settings
from driftctl.model.findings import Kind
from driftctl.model.source import Function
from driftctl.precommit.check import check
from driftctl.source.source_cache import FileVersion
from driftctl.storage.location import locate
from driftctl.system.reporter import Reporter
from driftctl.text.path_kinds import is_test

KINDS = ("exact", "variables renamed", "one line added or removed")
NEW_LINES = {"python": b"trace_calls.append(len(pending))", "go": b"traceCalls = append(traceCalls, 1)"}
BLOCKS = ("block", "statement_block", "statement_list")


@dataclass(frozen=True)
class Case:
    kind: str
    original: FileVersion
    function: Function
    target: FileVersion
    copy: bytes

    @property
    def target_with_copy(self) -> bytes:
        return self.target.raw + b"\n\n" + self.copy + b"\n"


def eligible_functions(file: FileVersion) -> Iterator[Function]:
    """Yield top-level functions and Go methods that still have 6 lines and 50 tokens after one line is removed."""
    for function in file.outline.functions:
        lines = sum(bool(file.code.shape_of(line)) for line in function.lines)
        is_top_level = not function.nested and (not function.container or file.language == "go")
        if is_top_level and not function.broken and lines >= 8 and len(function.body) >= 60:
            yield function


def rename_identifiers(text: bytes, root: tree_sitter.Node, own_name: str) -> bytes:
    """Rename the function and the variables that it uses. Attributes and the functions it calls keep their names."""
    names: dict[bytes | None, bytes] = {}
    identifiers = [it for it in nodes_below(root) if it.type == "identifier"]
    called = {it.text for it in identifiers if text[it.end_byte :].startswith(b"(")} - {own_name.encode()}
    for node in reversed(identifiers):
        is_member = node.parent and node.parent.child_by_field_name("attribute") == node
        if not is_member and node.text not in called:
            new = names.setdefault(node.text, b"v%d" % len(names))
            text = text[: node.start_byte] + new + text[node.end_byte :]
    return text


def add_or_remove_line(text: bytes, root: tree_sitter.Node, language: str, rng: random.Random) -> bytes | None:
    lines = text.split(b"\n")
    statements = [
        node
        for node in nodes_below(root)
        if node.parent and node.parent.type in BLOCKS and node.is_named and node.type not in (*BLOCKS, "comment")
        if lines[node.start_point[0]].strip() == node.text and not (node.text or b"").startswith((b'"', b"'"))
    ]
    if not statements:
        return None
    node = rng.choice(statements)
    row = node.start_point[0]
    if rng.random() < 0.5 and node.parent and node.parent.named_child_count > 1:
        del lines[row]
    else:
        lines.insert(row, lines[row][: node.start_point[1]] + NEW_LINES.get(language, b"traceCalls.push(1);"))
    return b"\n".join(lines)


def make_cases(clone: Path, count: int) -> Iterator[Case]:
    rng = random.Random(1)
    files = [file for file in code_files(clone) if not is_test(file.path) and not file.outline.errors and file.raw]
    functions = [(file, function) for file in files for function in eligible_functions(file)]
    for file, function in rng.sample(functions, min(count, len(functions))):
        targets = [it for it in files if it is not file and Path(it.path).suffix == Path(file.path).suffix]
        assert file.grammar and file.language
        text = file.raw[function.start_byte : function.end_byte]
        root = parser_for(file.grammar).parse(text).root_node
        for kind, copy in zip(
            KINDS,
            (text, rename_identifiers(text, root, function.name), add_or_remove_line(text, root, file.language, rng)),
            strict=True,
        ):
            if copy and targets:
                yield Case(kind, file, function, rng.choice(targets), copy)


def found_by_driftctl(clone: Path, case: Case) -> bool:
    findings = check(
        locate(clone), Settings(), Reporter(), patch_between(case.target.path, case.target.raw, case.target_with_copy)
    )
    return any(it.kind is Kind.CODE_REPEATED and it.path == case.target.path for it in findings)


def found_by_jscpd(program: str, case: Case) -> bool:
    """Run jscpd on just the original file and the copy, at its default thresholds of 5 lines and 50 tokens."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, suffix = Path(scratch, "code"), Path(case.target.path).suffix
        folder.mkdir()
        (folder / f"original{suffix}").write_bytes(case.original.raw)
        (folder / f"copy{suffix}").write_bytes(case.copy + b"\n")
        options = ["--reporters", "json", "--output", scratch, "--max-lines", "100000", "--max-size", "1mb", "--silent"]
        subprocess.run([program, folder, *options], capture_output=True, check=True, cwd=scratch)
        clones = json.loads(Path(scratch, "jscpd-report.json").read_bytes())["duplicates"]
    return any(it["firstFile"]["name"] != it["secondFile"]["name"] for it in clones)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--cases", type=int, default=50, help="functions from each clone")
    parser.add_argument("--jscpd", help="the path of the jscpd program")
    args = parser.parse_args()
    total, ours, theirs = Counter[str](), Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("DRIFTCTL_HOME", scratch)
        for clone in args.clones:
            for case in make_cases(clone, args.cases):
                total[case.kind] += 1
                ours[case.kind] += (found := found_by_driftctl(clone, case))
                theirs[case.kind] += bool(args.jscpd) and found_by_jscpd(args.jscpd, case)
                if not found:
                    print("missed", case.kind, case.function.path, case.function.name, "in", case.target.path)
    for kind in KINDS:
        peer = f", jscpd {theirs[kind] / total[kind]:.1%}" if args.jscpd else ""
        print(f"{kind}: driftctl {ours[kind] / total[kind]:.1%}{peer}, of {total[kind]}")


if __name__ == "__main__":
    main()
