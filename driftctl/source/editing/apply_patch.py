"""Applying a patch in memory."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchSet

from driftctl.system.errors import DriftError
from driftctl.system.paths import decode, encode
from driftctl.text.decoding import as_utf8

Reader = Callable[[str], bytes | None]

_NO_FILE = "/dev/null"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NEXT_COMMIT = re.compile(r"(From|commit) [0-9a-f]{40}")
_HUNK = re.compile(r"@@ -\d{1,18}(?:,(\d{1,18}))? \+\d{1,18}(?:,(\d{1,18}))? @@")
_FACT = re.compile(
    r"(old mode|new mode|(?:new|deleted) file mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index|index) (.*)"
)
_EPOCH = re.compile(r"\t(1970-01-01|1969-12-31) ")
_BINARY = ("Binary files ", "GIT binary patch")
_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True)
class _Section:
    """What a patch says of one file. The names still have their prefixes."""

    commit: int
    old: str
    new: str
    facts: dict[str, str]
    """The lines of git's extended header."""
    hunks: Sequence[Hunk]
    is_git: bool
    is_opaque: bool
    creates: bool
    deletes: bool


@dataclass
class _Files:
    """Within one commit, every section speaks of the files as they were before it: a copy of an edited file, a swap."""

    head: Reader
    settled: dict[str, bytes | None] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    written: dict[str, bytes] = field(default_factory=dict)

    def before(self, path: str) -> bytes | None:
        return self.settled[path] if path in self.settled else self.head(path)

    def now(self, path: str) -> bytes | None:
        return self.written.get(path, None if path in self.taken else self.before(path))

    def settle(self) -> None:
        self.settled |= dict.fromkeys(self.taken) | self.written
        self.taken, self.written = set(), {}


def apply_patch(patch: bytes, read: Reader) -> dict[str, bytes | None]:
    """The new content of each path that it touches, None for one that is gone. `read` gives the old content."""
    text = decode(as_utf8(patch))
    sections = list(_sections(_lines(text)))
    if not sections and text.strip() and not re.search("^(Binary files|Submodule) ", text, re.MULTILINE):
        raise DriftError("That is not a patch: no line in it names a file. Make one with `git diff --no-color`.")
    files, commit = _Files(read), 0
    unknown: set[str] = set()
    for section in sections:
        if section.commit != commit:
            files.settle()
        commit = section.commit
        old, new = _paths(section, sections, files)
        if section.is_opaque or old in unknown or (not section.hunks and _is_submodule(old, read)):
            unknown.add(new)
        else:
            _apply(section, old, new, files)
    files.settle()
    return files.settled


def _apply(section: _Section, old: str, new: str, files: _Files) -> None:
    is_copy = "copy from" in section.facts
    if section.creates:
        if files.now(new) is not None:
            raise _misfit(f"it adds {new}, which is there already")
        content: bytes | None = b""
    else:
        if (old in files.taken and not is_copy) or (old in files.written and files.before(old) is None):
            files.settle()  # Two diffs were joined, with nothing between them.
        content = files.before(old)
    if content is None:
        raise _misfit(f"there is no file {old}")
    result = _edited(content, section.hunks, old)
    if section.deletes and result and (section.hunks or not section.is_git):  # `git diff -D` leaves the lines out.
        raise _misfit(f"it deletes {old}, which has more lines than it says")
    if not section.creates and not is_copy:
        files.taken.add(old)
    if not section.deletes:
        files.written[new] = result


def _is_submodule(path: str, read: Reader) -> bool:
    """The header of one that is only renamed gives no mode."""
    entry = rb"^\s*path\s*=\s*%s\s*$" % re.escape(encode(path))
    return bool(re.search(entry, read(".gitmodules") or b"", re.MULTILINE))


def _misfit(cause: str) -> DriftError:
    return DriftError(f"The patch does not apply to HEAD: {cause}.\nMake it against HEAD, from the project's root.")


def _damaged(index: int, cause: str) -> DriftError:
    return DriftError(f"The patch is damaged at line {index + 1}: {cause}. Make it again with `git diff`.")


def _lines(text: str) -> list[str]:
    # git never ends a header with CR, so one that has it was saved by something that converted every line.
    if re.search(r"\r\n@@ -|\Adiff --git .*\r\n", text) and not re.search(r"(?<!\r)\n(@@ -|index )", text):
        text = text.replace("\r\n", "\n")
    return _LINE.findall(text if text.endswith("\n") else text + "\n")


def _sections(lines: Sequence[str]) -> Iterator[_Section]:
    """Headers are read here, as unidiff misreads those with quotes or spaces and knows nothing of copies."""
    at = commit = 0
    while at < len(lines):
        if lines[at].startswith("diff --git ") or _names_at(lines, at):
            section, at = _section(lines, at, commit)
            yield section
            continue
        if lines[at].startswith(("diff --cc ", "diff --combined ")):
            raise DriftError("That is a combined diff of a merge, which cannot be applied. Use `git diff HEAD`.")
        if _HUNK.match(lines[at]):
            raise _damaged(at, "this hunk belongs to no file")
        commit += bool(_NEXT_COMMIT.match(lines[at]))
        at += 1


def _names_at(lines: Sequence[str], at: int) -> bool:
    return at + 2 < len(lines) and all(lines[at + n].startswith(it) for n, it in enumerate(("--- ", "+++ ", "@@")))


def _section(lines: Sequence[str], at: int, commit: int) -> tuple[_Section, int]:
    facts: dict[str, str] = {}
    old = new = old_line = new_line = ""
    if is_git := lines[at].startswith("diff --git "):
        old, new = _git_names(lines[at].removeprefix("diff --git ").rstrip("\r\n"))
        while (at := at + 1) < len(lines) and (fact := _FACT.match(lines[at].rstrip("\r\n"))):
            facts[fact[1]] = fact[2]
    is_binary = is_git and at < len(lines) and lines[at].startswith(_BINARY)
    if _names_at(lines, at):
        old_line, new_line, at = lines[at], lines[at + 1], at + 2
    elif not facts:
        raise _damaged(at - 1, "no change follows this header")
    hunks = []
    while at < len(lines) and lines[at].startswith("@@"):
        hunk, at = _hunk(lines, at)
        hunks.append(hunk)
    if not is_git:
        old, new = _plain_name(old_line), _plain_name(new_line)
    is_submodule = any(
        value.split()[-1:] == ["160000"] for key, value in facts.items() if "mode" in key or key == "index"
    )
    # `diff -N` dates a file that is not there to 1970.
    creates = "new file mode" in facts or _plain_name(old_line) == _NO_FILE
    creates |= bool(_EPOCH.search(old_line) and not any(hunk.source_start for hunk in hunks))
    deletes = "deleted file mode" in facts or _plain_name(new_line) == _NO_FILE
    deletes |= bool(_EPOCH.search(new_line) and not any(hunk.target_start for hunk in hunks))
    return _Section(commit, old, new, facts, hunks, is_git, is_binary or is_submodule, creates, deletes), at


def _hunk(lines: Sequence[str], start: int) -> tuple[Hunk, int]:
    if not (header := _HUNK.match(lines[start])):
        raise _damaged(start, "this hunk has no line numbers")
    old, new, end = int(header[1] or 1), int(header[2] or 1), start + 1
    while end < len(lines) and (old > 0 or new > 0 or lines[end].startswith("\\")):
        old -= lines[end][0] not in "+\\"
        new -= lines[end][0] not in "-\\"
        end += 1
    if end < len(lines) and re.match(r"\+|-(?!-)", lines[end]):
        raise _damaged(start, "this hunk is longer than its header says")
    # diff words the remark in the user's language.
    body = ("\\ No newline at end of file\n" if line.startswith("\\") else line for line in lines[start:end])
    try:
        return PatchSet(["--- a\n", "+++ b\n", *body])[0][0], end
    except UnidiffParseError:
        raise _damaged(start, "this hunk does not have the lines that its header says") from None


def _git_names(header: str) -> tuple[str, str]:
    if quoted := re.fullmatch(f"({_QUOTED}) (.*)", header) or re.fullmatch(f"(.*?) ({_QUOTED})", header):
        return _unquoted(quoted[1]), _unquoted(quoted[2])
    # Names may hold spaces. Unless other lines give them, they are the same but for a prefix.
    halves = [(header[: space.start()], header[space.end() :]) for space in re.finditer(" ", header)]
    return max(halves, key=lambda pair: len(_shared_end(*pair)), default=(header, header))


def _plain_name(line: str) -> str:
    name = line[4:].rstrip("\r\n")
    return _unquoted(quoted[0]) if (quoted := re.match(_QUOTED, name)) else name.partition("\t")[0]


def _unquoted(name: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8) if len(escape[1]) == 3 else _ESCAPES.get(escape[1][0], escape[1][0])])

    return decode(re.sub(rb"\\([0-3][0-7]{2}|.)", byte, encode(name[1:-1]))) if re.fullmatch(_QUOTED, name) else name


def _shared_end(old: str, new: str) -> str:
    shared = []
    for ours, theirs in zip(reversed(old.split("/")), reversed(new.split("/")), strict=False):
        if ours != theirs:
            break
        shared.append(ours)
    return "/".join(reversed(shared))


def _paths(section: _Section, sections: Sequence[_Section], files: _Files) -> tuple[str, str]:
    for verb in ("rename", "copy"):
        if f"{verb} from" in section.facts and f"{verb} to" in section.facts:
            return _inside(_unquoted(section.facts[f"{verb} from"])), _inside(_unquoted(section.facts[f"{verb} to"]))
    guesses = [guess for guess in _guesses(section, sections) if guess] or [""]
    present = (it for it in map(posixpath.normpath, guesses) if _is_inside(it) and files.now(it) is not None)
    path = _inside(guesses[0] if section.creates else next(present, guesses[0]))
    return path, path


def _guesses(section: _Section, sections: Sequence[_Section]) -> list[str]:
    """What the path may be, the likeliest first. A prefix is what the two names do not share."""
    old, new = section.old, section.new
    if _NO_FILE in (old, new):
        name = new if old == _NO_FILE else old
        first, _, rest = name.partition("/")
        pairs = (
            it
            for it in sections
            if it.old != it.new and _shared_end(it.old, it.new) and _NO_FILE not in (it.old, it.new)
        )
        if first in ("a", "b") or any(f"{first}/{_shared_end(it.old, it.new)}" in (it.old, it.new) for it in pairs):
            return [rest, name]
        return [name, rest]
    shared = _shared_end(old, new)
    if shared and (section.is_git or (old, new) == (f"a/{shared}", f"b/{shared}")):
        return [shared]
    if section.creates:
        return [shared, new]
    guesses = [new, old, shared, new.partition("/")[2], old.partition("/")[2]]
    # An absolute name is no path in the project, whatever it ends with.
    return guesses[:3] if new.startswith(("/", "../")) else guesses


def _is_inside(path: str) -> bool:
    parts = path.lower().split("/")
    return parts[0] not in ("", ".", "..") and ".git" not in parts and "\0" not in path


def _inside(name: str) -> str:
    if not _is_inside(path := posixpath.normpath(name)):
        raise DriftError(f"The patch names {name or 'an empty path'}, which is not in the project.")
    return path


def _edited(content: bytes, hunks: Sequence[Hunk], path: str) -> bytes:
    lines: list[str] = _LINE.findall(decode(content))
    result: list[str] = []
    done = offset = 0
    for hunk in hunks:
        edits = _edits(hunk)
        wanted = [text for sign, text in edits if sign != "+"]
        stated = hunk.source_start - bool(wanted)
        # As in git, context before a change and none after it means the end of the file.
        is_last = bool(edits) and edits[0][0] == " " and edits[-1][0] != " "
        starts = range(max(done, len(lines) - len(wanted) if is_last else 0), len(lines) - len(wanted) + 1)
        if (start := _find(lines, wanted, starts, stated + offset)) is None:
            raise _misfit(f"{path} does not have the lines that it expects at line {hunk.source_start}")
        is_exact = lines[start : start + len(wanted)] == wanted
        result += lines[done:start]
        done, offset = start, start - stated
        for sign, text in edits:
            if sign == " ":
                result.append(lines[done])
            elif sign == "+":
                result.append(text if is_exact else _ended_like(lines[start], text))
            done += sign != "+"
    return encode("".join(result + lines[done:]))


def _edits(hunk: Hunk) -> list[tuple[str, str]]:
    edits: list[tuple[str, str]] = []
    for line in hunk:
        if line.line_type != "\\":
            edits.append((line.line_type, line.value))
        elif edits:
            edits[-1] = (edits[-1][0], edits[-1][1].removesuffix("\n"))
    return edits


def _find(lines: list[str], wanted: list[str], starts: range, expected: int) -> int | None:
    """The nearest place. Line ends may differ, since editors and `core.autocrlf` convert them."""
    if expected in starts and lines[expected : expected + len(wanted)] == wanted:
        return expected
    if not wanted:
        return None
    bare = [line.rstrip("\r\n") for line in wanted]
    for distance in range(len(lines) + 1):
        centre = min(expected, len(lines))
        for start in (centre + distance, centre - distance):
            if start in starts and all(lines[start + n].rstrip("\r\n") == line for n, line in enumerate(bare)):
                return start
    return None


def _ended_like(model: str, line: str) -> str:
    if not line.endswith("\n"):
        return line
    return line[:-1].removesuffix("\r") + ("\r\n" if model.endswith("\r\n") else "\n")
