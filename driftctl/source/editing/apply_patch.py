"""Applies a patch in memory."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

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
_EXTENDED_HEADER = re.compile(
    r"(old mode|new mode|(?:new|deleted) file mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index|index) (.*)"
)
_EPOCH = re.compile(r"\t(1970-01-01|1969-12-31) ")
_BINARY = ("Binary files ", "GIT binary patch")
_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True)
class _Section:
    """The part of a patch for one file. The names still have their prefixes."""

    commit: int
    old: str
    new: str
    headers: dict[str, str]
    """The lines of git's extended header."""
    hunks: Sequence[Hunk]
    is_git: bool
    is_skipped: bool
    """Binary files and submodules are not patched."""
    creates: bool
    deletes: bool


@dataclass
class _Files:
    """The files being patched. All sections of a commit refer to the files before it, which allows copies and swaps."""

    read_head: Reader
    committed: dict[str, bytes | None] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    written: dict[str, bytes] = field(default_factory=dict)

    def before(self, path: str) -> bytes | None:
        return self.committed[path] if path in self.committed else self.read_head(path)

    def current(self, path: str) -> bytes | None:
        return self.written.get(path, None if path in self.removed else self.before(path))

    def commit(self) -> None:
        self.committed |= dict.fromkeys(self.removed) | self.written
        self.removed, self.written = set(), {}


def apply_patch(patch: bytes, read: Reader) -> dict[str, bytes | None]:
    """Return the new content of each path in the patch, or None if it is deleted. `read` gives the old content."""
    text = decode(as_utf8(patch))
    sections = list(_parse_sections(_patch_lines(text)))
    if not sections and text.strip() and not re.search("^(Binary files|Submodule) ", text, re.MULTILINE):
        raise DriftError("That is not a patch: no line in it names a file. Make one with `git diff --no-color`.")
    files, commit = _Files(read), 0
    skipped: set[str] = set()
    for section in sections:
        if section.commit != commit:
            files.commit()
        commit = section.commit
        old, new = _paths(section, sections, files)
        if section.is_skipped or old in skipped or (not section.hunks and _is_submodule(old, read)):
            skipped.add(new)
        else:
            _apply(section, old, new, files)
    files.commit()
    return files.committed


def _apply(section: _Section, old: str, new: str, files: _Files) -> None:
    is_copy = "copy from" in section.headers
    if section.creates:
        if files.current(new) is not None:
            raise _mismatch_error(f"it adds {new}, which is there already")
        content: bytes | None = b""
    else:
        if (old in files.removed and not is_copy) or (old in files.written and files.before(old) is None):
            files.commit()  # Two diffs were concatenated.
        content = files.before(old)
    if content is None:
        raise _mismatch_error(f"there is no file {old}")
    result = _apply_hunks(content, section.hunks, old)
    if section.deletes and result and (section.hunks or not section.is_git):  # `git diff -D` leaves the lines out.
        raise _mismatch_error(f"it deletes {old}, which has more lines than it says")
    if not section.creates and not is_copy:
        files.removed.add(old)
    if not section.deletes:
        files.written[new] = result


def _is_submodule(path: str, read: Reader) -> bool:
    """Look the path up in .gitmodules, because the header of a renamed submodule gives no mode."""
    entry = rb"^\s*path\s*=\s*%s\s*$" % re.escape(encode(path))
    return bool(re.search(entry, read(".gitmodules") or b"", re.MULTILINE))


def _mismatch_error(cause: str) -> DriftError:
    return DriftError(f"The patch does not apply to HEAD: {cause}.\nMake it against HEAD, from the project's root.")


def _syntax_error(index: int, cause: str) -> DriftError:
    return DriftError(f"The patch is damaged at line {index + 1}: {cause}. Make it again with `git diff`.")


def _patch_lines(text: str) -> list[str]:
    # git never ends a header with CR, so a CR there means that every line ending was converted.
    if re.search(r"\r\n@@ -|\Adiff --git .*\r\n", text) and not re.search(r"(?<!\r)\n(@@ -|index )", text):
        text = text.replace("\r\n", "\n")
    return _LINE.findall(text if text.endswith("\n") else text + "\n")


def _parse_sections(lines: Sequence[str]) -> Iterator[_Section]:
    """Parse the headers here, because unidiff misreads names with quotes or spaces and does not support copies."""
    at = commit = 0
    while at < len(lines):
        if lines[at].startswith("diff --git ") or _is_file_header(lines, at):
            section, at = _parse_section(lines, at, commit)
            yield section
            continue
        if lines[at].startswith(("diff --cc ", "diff --combined ")):
            raise DriftError("That is a combined diff of a merge, which cannot be applied. Use `git diff HEAD`.")
        if _HUNK.match(lines[at]):
            raise _syntax_error(at, "this hunk belongs to no file")
        commit += bool(_NEXT_COMMIT.match(lines[at]))
        at += 1


def _is_file_header(lines: Sequence[str], at: int) -> bool:
    return at + 2 < len(lines) and all(lines[at + n].startswith(it) for n, it in enumerate(("--- ", "+++ ", "@@")))


def _parse_section(lines: Sequence[str], at: int, commit: int) -> tuple[_Section, int]:
    headers: dict[str, str] = {}
    old = new = old_line = new_line = ""
    if is_git := lines[at].startswith("diff --git "):
        old, new = _git_names(lines[at].removeprefix("diff --git ").rstrip("\r\n"))
        while (at := at + 1) < len(lines) and (header := _EXTENDED_HEADER.match(lines[at].rstrip("\r\n"))):
            headers[header[1]] = header[2]
    is_binary = is_git and at < len(lines) and lines[at].startswith(_BINARY)
    if _is_file_header(lines, at):
        old_line, new_line, at = lines[at], lines[at + 1], at + 2
    elif not headers:
        raise _syntax_error(at - 1, "no change follows this header")
    hunks = []
    while at < len(lines) and lines[at].startswith("@@"):
        hunk, at = _parse_hunk(lines, at)
        hunks.append(hunk)
    if not is_git:
        old, new = _plain_name(old_line), _plain_name(new_line)
    is_submodule = any(headers[key].split()[-1:] == ["160000"] for key in headers if "mode" in key or key == "index")
    # `diff -N` gives a missing file a date in 1970.
    creates = "new file mode" in headers or _plain_name(old_line) == _NO_FILE
    creates |= bool(_EPOCH.search(old_line) and not any(hunk.source_start for hunk in hunks))
    deletes = "deleted file mode" in headers or _plain_name(new_line) == _NO_FILE
    deletes |= bool(_EPOCH.search(new_line) and not any(hunk.target_start for hunk in hunks))
    return _Section(commit, old, new, headers, hunks, is_git, is_binary or is_submodule, creates, deletes), at


def _parse_hunk(lines: Sequence[str], start: int) -> tuple[Hunk, int]:
    if not (header := _HUNK.match(lines[start])):
        raise _syntax_error(start, "this hunk has no line numbers")
    old, new, end = int(header[1] or 1), int(header[2] or 1), start + 1
    while end < len(lines) and (old > 0 or new > 0 or lines[end].startswith("\\")):
        old -= lines[end][0] not in "+\\"
        new -= lines[end][0] not in "-\\"
        end += 1
    if end < len(lines) and re.match(r"\+|-(?!-)", lines[end]):
        raise _syntax_error(start, "this hunk is longer than its header says")
    # diff translates this marker into the user's language.
    body = ("\\ No newline at end of file\n" if line.startswith("\\") else line for line in lines[start:end])
    try:
        return PatchSet(["--- a\n", "+++ b\n", *body])[0][0], end
    except UnidiffParseError:
        raise _syntax_error(start, "this hunk does not have the lines that its header says") from None


def _git_names(header: str) -> tuple[str, str]:
    if quoted := re.fullmatch(f"({_QUOTED}) (.*)", header) or re.fullmatch(f"(.*?) ({_QUOTED})", header):
        return _unquote(quoted[1]), _unquote(quoted[2])
    # Names may contain spaces. Unless other lines give them, they are the same but for a prefix.
    halves = [(header[: space.start()], header[space.end() :]) for space in re.finditer(" ", header)]
    return max(halves, key=lambda pair: len(_common_suffix(*pair)), default=(header, header))


def _plain_name(line: str) -> str:
    name = line[4:].rstrip("\r\n")
    return _unquote(quoted[0]) if (quoted := re.match(_QUOTED, name)) else name.partition("\t")[0]


def _unquote(name: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8) if len(escape[1]) == 3 else _ESCAPES.get(escape[1][0], escape[1][0])])

    return decode(re.sub(rb"\\([0-3][0-7]{2}|.)", byte, encode(name[1:-1]))) if re.fullmatch(_QUOTED, name) else name


def _common_suffix(old: str, new: str) -> str:
    pairs = zip(reversed(old.split("/")), reversed(new.split("/")), strict=False)
    shared = [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return "/".join(reversed(shared))


def _paths(section: _Section, sections: Sequence[_Section], files: _Files) -> tuple[str, str]:
    for verb in ("rename", "copy"):
        old, new = section.headers.get(f"{verb} from"), section.headers.get(f"{verb} to")
        if old is not None and new is not None:
            return _project_path(_unquote(old)), _project_path(_unquote(new))
    candidates = [path for path in _candidate_paths(section, sections) if path] or [""]
    present = (it for it in map(posixpath.normpath, candidates) if _is_inside(it) and files.current(it) is not None)
    path = _project_path(candidates[0] if section.creates else next(present, candidates[0]))
    return path, path


def _candidate_paths(section: _Section, sections: Sequence[_Section]) -> list[str]:
    """Return the possible paths, most likely first. The part in which the two names differ is a prefix."""
    old, new = section.old, section.new
    if _NO_FILE in (old, new):
        name = new if old == _NO_FILE else old
        first, _, rest = name.partition("/")
        pairs = ((it.old, it.new) for it in sections if it.old != it.new and _NO_FILE not in (it.old, it.new))
        is_prefix = first in ("a", "b") or any((end := _common_suffix(*it)) and f"{first}/{end}" in it for it in pairs)
        return [rest, name] if is_prefix else [name, rest]
    shared = _common_suffix(old, new)
    if shared and (section.is_git or (old, new) == (f"a/{shared}", f"b/{shared}")):
        return [shared]
    if section.creates:
        return [shared, new]
    candidates = [new, old, shared, new.partition("/")[2], old.partition("/")[2]]
    # A name outside the project must not match a project file by its ending.
    return candidates[:3] if new.startswith(("/", "../")) else candidates


def _is_inside(path: str) -> bool:
    parts = path.lower().split("/")
    return parts[0] not in ("", ".", "..") and ".git" not in parts and "\0" not in path


def _project_path(name: str) -> str:
    if not _is_inside(path := posixpath.normpath(name)):
        raise DriftError(f"The patch names {name or 'an empty path'}, which is not in the project.")
    return path


def _apply_hunks(content: bytes, hunks: Sequence[Hunk], path: str) -> bytes:
    lines: list[str] = _LINE.findall(decode(content))
    result: list[str] = []
    consumed = offset = 0
    for hunk in hunks:
        edits = _hunk_lines(hunk)
        old_lines = [text for sign, text in edits if sign != "+"]
        stated = hunk.source_start - bool(old_lines)
        # As in git, context before a change and none after it means the end of the file.
        is_last = bool(edits) and edits[0][0] == " " and edits[-1][0] != " "
        starts = range(max(consumed, len(lines) - len(old_lines) if is_last else 0), len(lines) - len(old_lines) + 1)
        if (start := _find_lines(lines, old_lines, starts, stated + offset)) is None:
            raise _mismatch_error(f"{path} does not have the lines that it expects at line {hunk.source_start}")
        is_exact = lines[start : start + len(old_lines)] == old_lines
        result += lines[consumed:start]
        consumed, offset = start, start - stated
        for sign, text in edits:
            if sign == " ":
                result.append(lines[consumed])
            elif sign == "+":
                result.append(text if is_exact else _match_line_end(lines[start], text))
            consumed += sign != "+"
    return encode("".join(result + lines[consumed:]))


def _hunk_lines(hunk: Hunk) -> list[tuple[str, str]]:
    edits: list[tuple[str, str]] = []
    for line in hunk:
        if line.line_type != "\\":
            edits.append((line.line_type, line.value))
        elif edits:
            edits[-1] = (edits[-1][0], edits[-1][1].removesuffix("\n"))
    return edits


def _find_lines(lines: list[str], old_lines: list[str], starts: range, expected: int) -> int | None:
    """Return the match nearest to `expected`. Line endings may differ: editors and `core.autocrlf` convert them."""
    if expected in starts and lines[expected : expected + len(old_lines)] == old_lines:
        return expected
    if not old_lines:
        return None
    bare = [line.rstrip("\r\n") for line in old_lines]
    center = min(expected, len(lines))
    for distance in range(len(lines) + 1):
        for start in (center + distance, center - distance):
            if start in starts and all(lines[start + n].rstrip("\r\n") == line for n, line in enumerate(bare)):
                return start
    return None


def _match_line_end(reference: str, line: str) -> str:
    if not line.endswith("\n"):
        return line
    return line[:-1].removesuffix("\r") + ("\r\n" if reference.endswith("\r\n") else "\n")
