"""What each mention of a name in a file does: define it, bind it, import it or call it. By tokens, for any language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from driftctl.model.source import Source
from driftctl.text.lexer import NAME

_FAMILIES = {"javascript": "script", "typescript": "script", "tsx": "script", "cpp": "c"} | dict.fromkeys(
    ("java", "kotlin", "scala"), "jvm"
)
_DECLARES = frozenset(
    {
        "def",
        "class",
        "function",
        "func",
        "fun",
        "fn",
        "as",
        "let",
        "var",
        "val",
        "const",
        "type",
        "struct",
        "enum",
        "for",
    }
    | {"define", "local", "global", "nonlocal", "lambda", "interface", "object", "mut", "static", "alias", "namespace"}
)
_OPENS_STATEMENT = frozenset({"import", "from", "use", "pub", "export", "const", "let", "var", "local", "using"})
_MEMBER = frozenset({".", "->", "::"})
_ASSIGNS = frozenset({"=", ":=", "=>"})
_BEFORE_A_COMMAND = frozenset({"then", "else", "do", "if", "while", "&&", "||", "|", "(", "!", "{", "`", "=", "return"})
_OPENING, _CLOSING = "([{", ")]}"
_REACH = 300


class Role(Enum):
    BINDS = auto()
    """Gives the name a value that is not a function of the outline: a variable, parameter, class or alias."""
    IMPORTS = auto()
    CALLS = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Mention:
    role: Role
    line: int
    """From 0."""
    receiver: str | None = None
    """What stands before the dot, for a member."""
    statement: Sequence[str] = ()
    """The whole of an import."""


def family_of(language: str | None) -> str:
    """Languages of one family can call each other."""
    return _FAMILIES.get(language or "", language or "")


def import_statements(source: Source) -> list[tuple[range, Sequence[str]]]:
    """The lines and the tokens of each."""
    code = source.code
    starts: list[int] = []
    lines = sorted(line for line in source.imports if line < len(source.lines))
    for line in lines:
        if code.shape_of(line) and (
            not starts or line - 1 not in source.imports or code.tokens_of(line)[0] in _OPENS_STATEMENT
        ):
            starts.append(line)
    found = []
    for start, following in zip(starts, [*starts[1:], len(source.lines)], strict=False):
        end = next(line for line in range(start, following + 1) if line == following or line not in source.imports)
        found.append((range(start, end), code.tokens[code.starts[start] : code.starts[end]]))
    return found


def mentions(source: Source, name: str) -> Iterator[Mention]:
    """The header of a function is no mention, unless it binds the name inside another."""
    code = source.code
    places = [at for at, token in enumerate(code.tokens) if token == name]
    statements = import_statements(source) if any(code.line_of(at) in source.imports for at in places) else []
    headers = [it for it in source.outline.functions if it.name == name] if places else []
    interpolated = re.compile(rf"\{{[^{{}}]*?(?<![\w.]){re.escape(name)}\(")
    for at, token in enumerate(code.tokens) if interpolated.search(source.text) else ():
        if token.startswith(('f"', "`")) and interpolated.search(token):
            yield Mention(Role.CALLS, code.line_of(at))
    for at in places:
        line = code.line_of(at)
        before, after = code.tokens[at - 1] if at else "", code.tokens[at + 1] if at + 1 < len(code.tokens) else ""
        if header := next((it for it in headers if line in it.lines and before != "@"), None):
            headers.remove(header)
            if header.nested:
                yield Mention(Role.BINDS, line)
        elif statement := next((tokens for lines, tokens in statements if line in lines), None):
            is_alias = before == "as" and code.tokens[at - 2] != name
            yield Mention(Role.BINDS if is_alias else Role.IMPORTS, line, statement=statement)
        else:
            is_member = before in _MEMBER or (before == ":" and source.language == "lua")
            is_member = is_member and not (before == "." and code.tokens[at - 2] == ".")
            receiver = code.tokens[at - 2 - (code.tokens[at - 2] == "?")] if is_member else None
            yield Mention(_role(source, at, before, after, is_member), line, receiver)


def _role(source: Source, at: int, before: str, after: str, is_member: bool) -> Role:
    code, language = source.code, source.language
    line = code.line_of(at)
    is_first, is_last = at == code.starts[line], at + 1 == code.starts[line + 1]
    if (before in _DECLARES and not is_first) or after in _ASSIGNS:
        is_keyword_argument = language == "python" and before in ("(", ",") and not _is_parameter(source, at)
        return Role.OTHER if is_keyword_argument and after == "=" and _enclosing(source, at) is not None else Role.BINDS
    if (
        language in ("ruby", "bash")
        and not is_member
        and (is_first or before in _BEFORE_A_COMMAND)
        and after not in (":", ",", ")")
    ):
        return Role.CALLS
    if (after == "(" and not is_last) or (after == "::" and code.tokens[at + 2 : at + 3] == ["<"]):
        follows_a_type = not is_first and (code.shape[at - 1] == NAME or before in ("*", ">", "]")) and not is_member
        is_prototype = follows_a_type and before != "new" and _is_declaration(source, at, before)
        return Role.OTHER if is_prototype else Role.CALLS
    if before == "@" or (before == "<" and family_of(language) == "script" and code.tokens[at][0].isupper()):
        return Role.CALLS
    if is_member:
        return Role.CALLS if language == "ruby" else Role.OTHER
    if family_of(language) == "script" and (start := _enclosing(source, at)) and code.tokens[start - 1] == "export":
        return Role.CALLS
    return Role.BINDS if (before == ":" and language == "ruby") or _binds_in_a_list(source, at, after) else Role.OTHER


def _is_declaration(source: Source, at: int, before: str) -> bool:
    """`int count(...)` declares, where `a * count(...)` and `await count(...)` call."""
    if family_of(source.language) not in ("c", "jvm", "csharp") or source.language == "kotlin":
        return False
    line = source.code.line_of(at)
    return not any(line in function.lines for function in source.outline.functions) or before[-1].isalnum()


def _binds_in_a_list(source: Source, at: int, after: str) -> bool:
    """A parameter, a field, one target of several, or a part of a pattern."""
    code = source.code
    line = code.line_of(at)
    rest = code.tokens[at + 1 : code.starts[line + 1]]
    if after in (":", "func", "in", "of") and code.tokens[at - 1] not in ("?", "case", "if"):
        return True
    if after in (",", ")", "]", "}", "|") and not {"=", ":=", "in", "of", "->", "|"}.isdisjoint(rest):
        return True
    return _is_parameter(source, at) or (
        source.language == "go" and bool(rest) and code.shape[at + 1] in (NAME, "*", "[")
    )


def _is_parameter(source: Source, at: int) -> bool:
    code = source.code
    line = code.line_of(at)
    if any(line in it.lines and code.tokens[at] in it.parameters for it in source.outline.functions):
        return True
    depth = 0
    for position in range(at + 1, min(at + _REACH, len(code.tokens) - 1)):
        depth += (code.shape[position] in _OPENING) - (code.shape[position] in _CLOSING)
        if depth < 0:
            following = code.tokens[position + 1]
            if following in _ASSIGNS or following == "->":
                return True
            if code.shape[position] == ")":
                start = _enclosing(source, at)
                return start is not None and not {"function", "func"}.isdisjoint(code.tokens[max(0, start - 2) : start])
            depth = 0
    return False


def _enclosing(source: Source, at: int) -> int | None:
    """The bracket that a token stands in."""
    depth = 0
    for position in range(at - 1, max(-1, at - _REACH), -1):
        depth += (source.code.shape[position] in _CLOSING) - (source.code.shape[position] in _OPENING)
        if depth < 0:
            return position
    return None
