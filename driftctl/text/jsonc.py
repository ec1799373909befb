"""JSON with comments, as in the settings of editors and of the TypeScript compiler."""

import json
import re
from typing import Any

_STRING = r'"(?:[^"\\]|\\.)*"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")


def blank_comments(text: str) -> str:
    """Replace comments with spaces, so that offsets and line numbers stay the same."""
    return _STRING_OR_COMMENT.sub(lambda it: it[0] if it[0][0] == '"' else re.sub(r"[^\r\n]", " ", it[0]), text)


def parse_with_trailing_commas(text: str) -> Any:
    return json.loads(_STRING_OR_TRAILING_COMMA.sub(r"\1", blank_comments(text)))
