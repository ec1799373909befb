"""Whether a file is someone's writing, data, or a tool's output."""

import re

from driftctl.model.source import Nature

_FOREIGN = re.compile(
    r"(?:^|/)(?:_?vendor|Godeps|node_modules)/|\.min\.|[.-]lock(?:\.(?:json|ya?ml|hcl|toml)|b|file)?$"
    r"|(?:^|/)(?:go\.sum|go\.work\.sum|npm-shrinkwrap\.json|Package\.resolved)$"
)
_GENERATED_PATH = re.compile(
    r"(?:^|/)(?:third[_-]?party|vendored|bower_components|site-packages|Pods|dist|_*generated_*|__snapshots__|\.next)/"
    r"|_pb2(?:_grpc)?\.pyi?$|\.pb\.(?:go|cc|h)$|[._](?:generated|gen|g|designer|bundle)\.\w+$|\.(?:map|snap)$|-min\.\w+$",
    re.IGNORECASE,
)
_GENERATED_HEADER = re.compile(
    rb"(?im)^[ \t]*(?:#|//|/?\*|--|<!--|;|\"\"\"|\.\\\")[^\n]{0,80}?"
    rb"(?:do not (?:edit|modify)|@generated|auto-?generated\b|automatically generated"
    rb"|(?:file|code) (?:is |was )?generated|(?<![\w,] )generated (?:by|with|from)\b)"
)
_DATA = re.compile(
    r"\.(?:json[l5c]?|ndjson|geojson|[ct]sv|svg|pot?|ipynb|log|patch|diff|golden|sum|crt|dat)$"
    r"|(?:^|/)(?:licen[sc]e|copying|notice)[^/.]*(?:\.(?:txt|md|rst))?$",
    re.IGNORECASE,
)
_HEADER_BYTES = 1200
_MINIFIED_LINE = 300


def nature_by_name(path: str) -> Nature | None:
    if _FOREIGN.search(path):
        return Nature.FOREIGN
    return Nature.GENERATED if _GENERATED_PATH.search(path) else None


def nature_by_content(path: str, raw: bytes, *, has_grammar: bool) -> Nature:
    if b"\0" in raw[:8000] or _DATA.search(path):
        return Nature.DATA
    is_minified = len(raw) > _MINIFIED_LINE * (raw.count(b"\n") + 3) and (has_grammar or path.endswith(".css"))
    if is_minified or _GENERATED_HEADER.search(raw, 0, _HEADER_BYTES):
        return Nature.GENERATED
    return Nature.CODE if has_grammar else Nature.TEXT
