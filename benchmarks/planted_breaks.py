"""Plant changes in a real project, and count how many of those that the language's own tool rejects raise an error.

python benchmarks/planted_breaks.py CHECKOUT [--under FOLDER] [--cases 60] [--seed 1] [--python PYTHON] [--cache DIR]

CHECKOUT is a throw-away git checkout: it is edited and reset. A top-level definition outside the tests, whose name
occurs again, is deleted, renamed or moved to a new module, or its file (in Go, its folder) is renamed. Nothing else is
updated.

The truth comes from `go vet` if FOLDER has a go.mod, from `tsc` if it has a tsconfig.json, and else from importing
every module of the Python package FOLDER. Complaints about the new file itself, and about imports that became unused,
do not count.

Methods and fields are not planted, and times are medians. For the manual, chkit's `packages` and hono's `src` were
each given a tsconfig.json that covers the folder without its tests, and chkit's packages were linked into node_modules.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from plumbing import SCRIPT, code_files, git, parser_for, run_with_cpu_time
from tree_sitter import Node

from driftctl.source.source_cache import FileVersion
from driftctl.text.path_kinds import is_test

IMPORT_ALL = """
import os, sys
sys.path[0] = os.path.dirname(os.getcwd())  # The package's own modules must not hide the standard library's.
import importlib, pathlib
package = pathlib.Path.cwd()
for file in sorted(package.rglob("*.py")):
    parts = file.relative_to(package.parent).with_suffix("").parts
    try:
        parts[-1] == "__main__" or importlib.import_module(".".join(parts).removesuffix(".__init__"))
    except BaseException as error:
        print(f"{file.name}: {type(error).__name__}")
"""
KINDS = ("delete", "rename", "move", "rename file")
NEW = "planted"
WRAPPERS = ("decorated_definition", "expression_statement", "export_statement")
GROUPS = ("lexical_declaration", "type_declaration", "const_declaration", "var_declaration")
IGNORED = re.compile(rf"^[^:(]*{NEW}\.|^#|^\s|and not used|TS(?:6133|6192|6196)")


def run(command: list[str], folder: Path) -> tuple[str, float]:
    """Return a command's output and the CPU seconds that it took."""
    done, seconds = run_with_cpu_time(command, folder)
    return done.stdout + done.stderr * (command[0] == "go"), seconds


def run_cached(command: list[str], folder: Path, cache: Path) -> tuple[str, float]:
    """Run the command once for each staged state of the files."""
    file = cache / git(folder, "write-tree").decode().strip()
    if not file.exists():
        file.write_text(json.dumps(run(command, folder)))
    return tuple(json.loads(file.read_text()))


def complaints(output: str) -> set[str]:
    lines = (line.removeprefix("vet: ") for line in output.splitlines())
    return {re.sub(r"\(\d+,\d+\)|:\d+:\d+", "", line) for line in lines if not IGNORED.search(line)}


def definitions(file: FileVersion) -> Iterator[tuple[Node, Node]]:
    """Yield each top-level statement that defines one name, with that name. Go's methods are left out."""
    assert file.grammar
    for statement in parser_for(file.grammar).parse(file.raw).root_node.named_children:
        node = statement
        while node.named_children and (node.type in WRAPPERS or (node.type in GROUPS and node.named_child_count == 1)):
            node = node.named_children[-1]
        name = node.child_by_field_name("left" if node.type == "assignment" else "name")
        if name and name.type in ("identifier", "type_identifier") and node.type != "method_declaration":
            yield statement, name


def plant(root: Path, kind: str, file: FileVersion, statement: Node, name: Node) -> None:
    path, raw, is_go = root / file.path, file.raw, file.language == "go"
    if kind == "rename file":
        old = path.parent if is_go else path
        old.rename(old.with_stem(NEW))
    elif kind == "rename":
        path.write_bytes(raw[: name.end_byte] + b"Renamed" + raw[name.end_byte :])
    else:
        path.write_bytes(raw[: statement.start_byte] + raw[statement.end_byte :])
    if kind == "move":
        target = path.parent / NEW / f"{NEW}.go" if is_go else path.with_stem(NEW)
        target.parent.mkdir(exist_ok=True)
        target.write_bytes((f"package {NEW}\n\n".encode() if is_go else b"") + (statement.text or b"") + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--under", default="")
    parser.add_argument("--cases", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has the package's dependencies")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the tool's results, for one FOLDER")
    args = parser.parse_args()
    root, folder, rng = args.checkout, args.checkout / args.under, random.Random(args.seed)
    if git(root, "status", "--porcelain"):
        sys.exit(f"{root} has changes, which this would discard.")
    if (folder / "go.mod").exists():
        tool, languages = ["go", "vet", "./..."], ["go"]
    elif (folder / "tsconfig.json").exists():
        tool, languages = ["tsc", "--noEmit", "--pretty", "false", "--incremental", "false"], ["typescript", "tsx"]
    else:
        tool, languages = [args.python, "-B", "-c", IMPORT_ALL], ["python"]
    files = [it for it in code_files(root) if it.language in languages and (root / it.path).is_relative_to(folder)]
    files = [it for it in files if not is_test(it.path) and not re.search(r"(?:^|/)_\w+/", it.path)]
    mentions = Counter(word for file in files for word in re.findall(rb"\w+", file.raw))
    candidates = [(file, *found) for file in files for found in definitions(file) if mentions[found[1].text] > 1]
    movable = [it for it in candidates if it[0].language != "go" or (root / it[0].path).parent != folder]
    broken, caught, unconfirmed, times = Counter[str](), Counter[str](), 0, []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRIFTCTL_HOME"] = scratch
        check, cache = [str(SCRIPT), "check", "--json"], args.cache or Path(scratch)
        known = complaints(run_cached(tool, folder, cache)[0])
        for number in range(args.cases):
            kind = KINDS[number % len(KINDS)]
            file, statement, name = rng.choice(movable if kind == "rename file" else candidates)
            plant(root, kind, file, statement, name)
            git(root, "add", "-A")
            (theirs, their_time), (ours, our_time) = run_cached(tool, folder, cache), run(check, root)
            git(root, "reset", "--hard")
            new = sorted(complaints(theirs) - known)
            errors = [it["message"] for it in json.loads(ours)["findings"] if it["severity"] == "error"]
            broken[kind] += bool(new)
            caught[kind] += bool(new and errors)
            unconfirmed += bool(errors and not new)
            times.append((our_time, their_time))
            if bool(new) != bool(errors):
                print("missed" if new else "unconfirmed", kind, file.path, name.text, (new or errors)[0], flush=True)
    print(", ".join(f"{kind} {caught[kind]} of {broken[kind]}" for kind in KINDS))
    print(f"caught {caught.total()} of {broken.total()}; {unconfirmed} more errors are not confirmed by the tool")
    print("median CPU seconds: check {:.2f}, the tool {:.2f}".format(*map(median, zip(*times, strict=True))))


if __name__ == "__main__":
    main()
