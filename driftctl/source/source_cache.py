"""Versions of files, read and parsed on first use and then cached."""

import pickle
import re
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import Protocol
from weakref import WeakValueDictionary, ref

from driftctl.model.changes import FileChange
from driftctl.model.source import Code, FileKind, Fingerprints, Outline
from driftctl.model.steps import LINK, Entry
from driftctl.source.file_kind import is_minified, kind_by_content, kind_by_name
from driftctl.source.languages import PYTHON, Language, language_of
from driftctl.source.line_diff import line_hunks
from driftctl.source.notebooks import is_notebook, notebook_code
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode
from driftctl.text.decoding import as_utf8, is_binary, read_text
from driftctl.text.fingerprints import block_fingerprints, content_lines, shape_fingerprints
from driftctl.text.incremental_lexer import lex_again, lex_file
from driftctl.text.lines import import_lines, line_keys, split_lines
from driftctl.text.path_kinds import is_documentation

_MAX_CACHED_BYTES = 7 << 20
"""This counts source text. The tokens and functions take about thirty times as much memory."""
_MAX_RETIRED = 30
_SLOW_PROPERTIES = ("code", "outline", "fingerprints", "imports")


class Blobs(Protocol):
    def read(self, blob: str) -> bytes: ...
    def size(self, blob: str) -> int: ...


class FileVersion:
    """Implements the `Source` protocol."""

    def __init__(
        self, path: str, blob: str, raw: bytes, kind: FileKind | None = None, *, language: Language | None = None
    ) -> None:
        self.path = path
        self.blob = blob
        self.earlier: ref[FileVersion] | None = None
        """Another version of the file, whose tokens may be reused."""
        self.raw = as_utf8(raw)
        if is_documentation(path) and b"\0" in self.raw:  # A plan may be UTF-16 without a byte-order mark.
            self.raw = read_text(raw).replace("\0", "").encode()
        grammar = language or language_of(path, self.raw)
        if grammar and b"\r" in self.raw and self.raw.count(b"\r") > 2 * self.raw.count(b"\n"):
            self.raw = re.sub(rb"\r(?!\n)", b"\n", self.raw)  # The grammars do not take CR alone for a line end.
        self.kind = kind or kind_by_content(path, self.raw, has_grammar=grammar is not None)
        self.grammar: Language | None = grammar if self.kind is FileKind.CODE else None
        self.language = self.grammar.name if self.grammar else None
        if is_binary(self.raw):
            self.raw = b""

    @cached_property
    def _notebook_code(self) -> "FileVersion":
        return FileVersion(self.path, self.blob, notebook_code(self.text), FileKind.CODE, language=PYTHON)

    def as_caller(self) -> "FileVersion":
        """Return the version to search for uses of a name. A notebook is data, but its cells import and call."""
        return self._notebook_code if self.kind is FileKind.DATA and is_notebook(self.path) else self

    def parse(self) -> "FileVersion":
        """Compute the properties that are slow."""
        for name in _SLOW_PROPERTIES:
            getattr(self, name)
        return self

    @property
    def is_parsed(self) -> bool:
        return all(name in vars(self) for name in _SLOW_PROPERTIES)

    def __getstate__(self) -> dict[str, object]:
        """Leave out what is quicker to compute than to load."""
        names = ("path", "blob", "raw", "kind", "language", *_SLOW_PROPERTIES)
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, earlier=None)
        self.grammar = language_of(self.path, self.raw) if self.language else None

    @cached_property
    def text(self) -> str:
        return decode(self.raw)

    @cached_property
    def lines(self) -> Sequence[str]:
        return split_lines(self.text, ends_with_newline=self.raw.endswith(b"\n") or not self.raw)

    @cached_property
    def keys(self) -> Sequence[str]:
        return line_keys(self.raw)

    @cached_property
    def code(self) -> Code:
        if not self.grammar:
            return Code((), "", [0] * (len(self.lines) + 1))
        syntax, old = self.grammar.syntax, self.earlier and self.earlier()
        code = None
        if old and old.grammar is self.grammar and "code" in vars(old):
            code = lex_again(old.code, self.text.split("\n"), line_hunks(old.raw, self.raw), syntax)
        return code or lex_file(self.text, syntax)

    @cached_property
    def outline(self) -> Outline:
        if not self.grammar:
            return Outline()
        from driftctl.source.function_parser import parse_outline

        return parse_outline(self.path, self.raw, self.grammar)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        if self.kind is FileKind.TEXT:
            return block_fingerprints(content_lines(self.path, self.text))
        return shape_fingerprints(self.code)

    @cached_property
    def fingerprint_counts(self) -> Mapping[int, int]:
        return dict(Counter(self.fingerprints.hashes))

    @cached_property
    def imports(self) -> Set[int]:
        return import_lines(self.text) if self.kind is FileKind.CODE else set()


class SourceCache:
    def __init__(
        self,
        blobs: Blobs,
        parse_limit: int,
        load_parsed: Callable[[str, str], bytes | None] = lambda *_: None,
        cached_bytes: int = _MAX_CACHED_BYTES,
    ) -> None:
        self._blobs = blobs
        self._parse_limit = parse_limit
        self._load_parsed = load_parsed
        self._recent: OrderedDict[tuple[str, str], FileVersion] = OrderedDict()
        self._in_use: WeakValueDictionary[tuple[str, str], FileVersion] = WeakValueDictionary()
        """A large step holds more versions than the cache does."""
        self._retired: deque[tuple[str, str]] = deque()
        self._latest: WeakValueDictionary[str, FileVersion] = WeakValueDictionary()
        self._max_bytes = self._free_bytes = cached_bytes

    def of(self, path: str, entry: Entry) -> FileVersion:
        if entry.mode == LINK:
            return FileVersion(path, entry.blob, b"", FileKind.FOREIGN)
        return self.get(path, entry.blob)

    def even_if_generated(self, path: str, entry: Entry) -> FileVersion:
        """Return a version in which generated code is parsed too, because other files may import from it."""
        version = self.of(path, entry)
        if version.kind is not FileKind.GENERATED or self._blobs.size(entry.blob) > self._parse_limit:
            return version
        raw = self._blobs.read(entry.blob)
        return FileVersion(path, entry.blob, raw, None if is_minified(path, raw, has_grammar=True) else FileKind.CODE)

    def serialize_parsed(self, path: str, entry: Entry) -> bytes:
        """Serialize a parsed version for `load_parsed` to return. Return nothing if it is unreadable."""
        try:
            return pickle.dumps(self.of(path, entry).parse())
        except DriftError:
            return b""

    def get(self, path: str, blob: str, raw: bytes | None = None) -> FileVersion:
        """`raw` is the content of a blob that may not be stored yet."""
        if (key := (path, blob)) in self._recent:
            self._recent.move_to_end(key)
            return self._recent[key]
        if version := self._in_use.get(key):
            return version
        if (kind := kind_by_name(path)) or (self._blobs.size(blob) if raw is None else len(raw)) > self._parse_limit:
            return FileVersion(path, blob, b"", kind or FileKind.DATA)
        if parsed := self._load_parsed(path, blob):
            return self.add(pickle.loads(parsed))
        return self.add(FileVersion(path, blob, self._blobs.read(blob) if raw is None else raw))

    def add(self, version: FileVersion) -> FileVersion:
        """Cache a version, and return it or the one that was there. Detectors tell versions apart by identity."""
        key = version.path, version.blob
        if (known := self._in_use.setdefault(key, version)) is not version:
            vars(known).update(version.__getstate__() | vars(known))
        elif earlier := self._latest.get(version.path):
            version.earlier = ref(earlier)
        self._free_bytes -= len(known.raw) * (key not in self._recent)
        self._recent[key] = self._latest[version.path] = known
        self._recent.move_to_end(key)
        while self._free_bytes < 0 and len(self._recent) > 1:
            self._drop_oldest()
        return known

    def retire(self, files: Iterable[FileChange]) -> None:
        """Note the versions that a step replaced. Only the latest few of these stay, to leave room for current ones."""
        self._retired += ((it.before.path, it.before.blob) for it in files if it.before)
        while len(self._retired) > _MAX_RETIRED:
            if version := self._recent.pop(self._retired.popleft(), None):
                self._free_bytes += len(version.raw)

    def shrink(self, count: int, size: int) -> None:
        """Keep at most `count` versions and `size` bytes of text. Small versions would pile up under a size alone."""
        while len(self._recent) > count or self._max_bytes - self._free_bytes > size:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        self._free_bytes += len(self._recent.popitem(last=False)[1].raw)
