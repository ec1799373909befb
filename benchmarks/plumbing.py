"""Helpers for the benchmarks: running git and driftctl, and reading the source files of a clone."""

import importlib
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import tree_sitter

from driftctl.model.source import FileKind
from driftctl.source.languages import Language
from driftctl.source.source_cache import FileVersion, SourceCache
from driftctl.worktree.git.commits import files_at
from driftctl.worktree.git.staged import ProjectBlobs

DRIFTCTL = (sys.executable, "-m", "driftctl")
SCRIPT = Path(sys.executable).with_name("driftctl")
"""The console script that users run. `python -m driftctl` starts a little slower."""
IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost")
NULL_OID = "0" * 40


def git(folder: Path, *args: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(["git", "-C", folder, *IDENTITY, *args], input=stdin, capture_output=True, check=True).stdout


def driftctl(*args: str | Path | int) -> Any:
    return json.loads(subprocess.run([*DRIFTCTL, "--json", *map(str, args)], stdout=subprocess.PIPE, check=True).stdout)


def timed(*args: str | Path) -> float:
    start = time.perf_counter()
    driftctl(*args)
    return time.perf_counter() - start


def run_with_cpu_time(command: Sequence[str | Path], folder: Path) -> tuple[subprocess.CompletedProcess[str], float]:
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def parser_for(language: Language) -> tree_sitter.Parser:
    module, _, function = language.grammar.partition(".")
    grammar = getattr(importlib.import_module(f"tree_sitter_{module}"), function)()
    return tree_sitter.Parser(tree_sitter.Language(grammar))


def nodes_below(node: tree_sitter.Node) -> Iterator[tree_sitter.Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def code_files(clone: Path) -> list[FileVersion]:
    """Return the source files at HEAD, except generated and vendored ones."""
    with closing(ProjectBlobs(clone)) as blobs:
        sources = SourceCache(blobs, 1 << 20)
        files = [sources.of(path, entry) for path, entry in files_at(clone, "HEAD").items()]
    return [file for file in files if file.kind is FileKind.CODE]


def patch_between(path: str, old: bytes, new: bytes) -> bytes:
    """Return a patch with one hunk that replaces the whole file."""
    sides = [content.removesuffix(b"\n").split(b"\n") if content else [] for content in (old, new)]
    ends = [b"" if it.endswith(b"\n") or not it else b"\\ No newline at end of file\n" for it in (old, new)]
    header = f"--- a/{path}\n+++ b/{path}\n@@ -1,{len(sides[0])} +{min(1, len(sides[1]))},{len(sides[1])} @@\n".encode()
    return header + b"".join(
        b"".join(sign + line + b"\n" for line in lines) + end
        for sign, lines, end in zip((b"-", b"+"), sides, ends, strict=True)
    )


def file_changes(clone: Path, commit: str) -> list[tuple[str, str, str]]:
    """Return the path, old blob and new blob of each regular file that a commit changed."""
    parts = (
        git(clone, "diff-tree", "-r", "-z", "--no-renames", f"{commit}^", commit).decode(errors="replace").split("\0")
    )
    rows = [(path, *header[1:].split()) for header, path in zip(parts[::2], parts[1::2], strict=False)]
    regular = {"000000", "100644", "100755"}
    return [
        (path, old, new)
        for path, old_mode, new_mode, old, new, _ in rows
        if old != new and {old_mode, new_mode} <= regular
    ]


def make_history(target: Path, clone: Path, steps: list[Mapping[str, str]], base: str | None = None) -> None:
    """Create a bare repository that shares the clone's objects, with a commit for each mapping of path to blob."""
    git(target.parent, "init", "-q", "--bare", target)
    (target / "objects/info/alternates").write_bytes(
        git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    )
    if base:
        git(target, "read-tree", base)
    parent: list[str] = []
    for step in steps:
        rows = "".join(f"{0 if blob == NULL_OID else 100644} {blob}\t{path}\0" for path, blob in step.items())
        git(target, "update-index", "-z", "--index-info", stdin=rows.encode())
        tree = git(target, "write-tree", "--missing-ok").decode().strip()
        parent = ["-p", git(target, "commit-tree", tree, *parent, "-m", "step").decode().strip()]
    git(target, "update-ref", "HEAD", parent[1])
