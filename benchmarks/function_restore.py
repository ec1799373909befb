"""Restore functions from real histories, and have each language's own parser check that no other function changed.

python benchmarks/function_restore.py CLONE...

It needs the tools for the clones' languages: go, cargo, a JDK 17, and node with the typescript package on NODE_PATH.
It uses only the public Python API, so it also runs with an earlier release. It exits with 1 if a restore did harm.

Each program in parsers/ reads a path per line. It prints a row for each outermost function, then `ok` or `error`.
A row is the owner with trait or accessor, the name, what tells overloads apart, and the first line, a line of the
signature and the last line.

It takes up to 240 functions from each clone, in files of at most 20 kB. Every second file is damaged first: an open
bracket or string, a lost closing line, a swallowed neighbour, an error elsewhere, or CR line ends. A restore did harm
if the function is not back, if the file has a new syntax error, or if any function changed other than its own later
version. That is one with the same signature or, if that is gone, a new one with the same name and owner or 70% of its
words. The restore was tuned on log, javapoet, moshi and immer, and not on the manual's other repositories.
"""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import driftctl

PARSERS = Path(__file__).resolve().with_name("parsers")
LANGUAGES = {".py": "Python", ".go": "Go", ".rs": "Rust", ".java": "Java", ".ts": "TypeScript"}
DAMAGES = ("open bracket", "open string", "lost line", "swallowed neighbor", "error elsewhere", "CR line ends")
MIN_RENAMED_SHARE = 0.7
MAX_FILE_SIZE = 20_000
"""Larger files take longer, and a few of them would supply most of the cases."""
SCRATCH = tempfile.TemporaryDirectory()


class Function(NamedTuple):
    key: tuple[str, ...]
    line: int
    text: str


class Case(NamedTuple):
    label: str
    suffix: str
    old: str
    new: str
    function: Function


@cache
def parser_process(suffix: str) -> subprocess.Popen[str]:
    if suffix == ".rs":  # Cargo writes beside its manifest.
        shutil.copytree(PARSERS / "rust", SCRATCH.name, dirs_exist_ok=True)
    command = {
        ".py": [sys.executable, "-Wignore", PARSERS / "functions.py"],
        ".go": ["go", "run", PARSERS / "functions.go"],
        ".rs": ["cargo", "run", "--quiet"],
        ".java": ["java", "-XX:TieredStopAtLevel=1", PARSERS / "Functions.java"],
        ".ts": ["node", PARSERS / "functions.js"],
    }[suffix]
    return subprocess.Popen(command, cwd=SCRATCH.name, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@lru_cache(maxsize=8)
def parse(suffix: str, text: str) -> list[Function] | None:
    process, path = parser_process(suffix), Path(SCRATCH.name, f"parsed{suffix}")
    path.write_bytes(text.encode())
    print(path, file=process.stdin, flush=True)
    functions, lines = [], text.split("\n")
    while (row := next(process.stdout).rstrip("\n")) not in ("ok", "error"):
        *key, start, line, end = row.split("\t")
        functions.append(Function(tuple(key), int(line), "\n".join(lines[int(start) - 1 : int(end)])))
    return functions if row == "ok" else None


def git(clone: Path, *args: str) -> str:
    return subprocess.run(["git", "-C", clone, *args], capture_output=True, check=False).stdout.decode(errors="replace")


def cases(clone: Path, rng: random.Random) -> Iterator[Case]:
    """Yield up to two functions that a commit changed or removed, for each file change in the clone's main language."""
    rows = [it.split(maxsplit=5) for it in git(clone, "log", "--raw", "--no-abbrev", "--format=").splitlines()]
    rows = [it for it in rows if it and it[4] == "M" and Path(it[5]).suffix in LANGUAGES]
    suffix = Counter(Path(it[5]).suffix for it in rows).most_common(1)[0][0]
    rng.shuffle(rows)
    for *_, old_blob, new_blob, _, path in (it for it in rows if it[5].endswith(suffix)):
        old, new = (git(clone, "cat-file", "blob", it).replace("\r", "") for it in (old_blob, new_blob))
        if len(old) <= MAX_FILE_SIZE and (olds := parse(suffix, old)) and parse(suffix, new):
            changed = [it for it in olds if it.text not in new]
            for function in rng.sample(changed, min(2, len(changed))):
                yield Case(f"{path} {old_blob[:8]}..{new_blob[:8]} {function.key[1]}", suffix, old, new, function)


def damage(case: Case, kind: str, rng: random.Random) -> dict[str, str]:
    """Return damaged texts by their intact ones. The damage is in the function itself, if it is still there."""
    functions = [it for it in parse(case.suffix, case.new) if "\n" in it.text and case.new.count(it.text) == 1]
    own = [it for it in functions if it.key == case.function.key and kind != "error elsewhere"]
    if kind not in DAMAGES[:-1] or not functions:
        return {}
    victim = rng.choice(own or functions)
    lines, later = victim.text.split("\n"), functions[functions.index(victim) + 1 :]
    if kind in ("lost line", "swallowed neighbor"):
        lines[-1] = lines[-1] + " + max(1," if case.suffix == ".py" else "  // cut"
    else:
        lines[rng.randrange(len(lines) // 2, len(lines)) - 1] += ' "open' if kind == "open string" else " ((open,"
    swallowed = later[:1] if kind == "swallowed neighbor" else []
    return {victim.text: "\n".join(lines)} | {it.text: textwrap.indent(it.text, "    ") for it in swallowed}


def restore(case: Case, today: str) -> str | None:
    """Return the file after restoring the function into it, or None if driftctl refused and changed nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "project", f"code{case.suffix}")
        file.parent.mkdir()
        project = driftctl.Project(file.parent, store=Path(scratch, "store"))
        for text in (case.old, today):
            file.write_bytes(text.encode())
            project.snapshot()
        try:
            project.restore(1, file, function=f"{case.function.key[1]}:{case.function.line}")
        except driftctl.DriftError as error:
            if file.read_bytes() != today.encode():
                raise
            print(f"refused: {case.label}: {str(error).splitlines()[0]}", file=sys.stderr)
            return None
        return file.read_bytes().decode()


def find_harm(case: Case, result: str) -> str | None:
    """Only the function's own later version may be gone, and the function must be back."""
    if (after := parse(case.suffix, result)) is None:
        return "the file does not parse"
    wanted, olds, news = case.function, parse(case.suffix, case.old), parse(case.suffix, case.new)
    lost = list((Counter((it.key, it.text) for it in news) - Counter((it.key, it.text) for it in after)).elements())
    for key, text in lost:
        is_new = key not in {it.key for it in olds} and wanted.key not in {it.key for it in news}
        words = [Counter(re.findall(r"\w+", it)) for it in (wanted.text, text)]
        is_alike = 2 * (words[0] & words[1]).total() / (words[0] + words[1]).total() >= MIN_RENAMED_SHARE
        if len(lost) > 1 or not (key == wanted.key or (is_new and (key[:2] == wanted.key[:2] or is_alike))):
            return f"it changed or removed {', '.join(it[1] for it, _ in lost)}"
    return None if "".join(wanted.text.split()).rstrip(",;") in "".join(result.split()) else "the function is not back"


def run_case(case: Case, kind: str, rng: random.Random) -> str:
    damaged, today, line_end = damage(case, kind, rng), case.new, "\r" if kind == "CR line ends" else "\n"
    for intact, broken in damaged.items():
        today = today.replace(intact, broken)
    if (result := restore(case._replace(old=case.old.replace("\n", line_end)), today.replace("\n", line_end))) is None:
        return "refused"
    harm = "it mixed line ends" if line_end == "\r" and "\n" in result else None
    result = result.replace(line_end, "\n")
    for intact, broken in damaged.items():  # Damage that is still there, byte for byte, is taken out for the parser.
        result = result.replace(broken, intact)
    if harm := harm or find_harm(case, result):
        print(f"HARMED: {case.label} ({kind}): {harm}", file=sys.stderr)
    return "harmed" if harm else "restored"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--functions", type=int, default=240, help="how many to take from each clone")
    args = parser.parse_args()
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for clone in args.clones:
        for number, case in enumerate(islice(cases(clone, random.Random(0)), args.functions)):
            state, kind = ("damaged", DAMAGES[number // 2 % len(DAMAGES)]) if number % 2 else ("intact", "intact")
            counts[LANGUAGES[case.suffix], state][run_case(case, kind, random.Random(number))] += 1
    for (language, state), count in counts.items():
        print(f"{language}, {state}:", ", ".join(f"{count[it]} {it}" for it in ("restored", "refused", "harmed")))
    return int(any(count["harmed"] for count in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
