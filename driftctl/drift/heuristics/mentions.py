"""What each mention of a name in a file does: define it, bind it, import it or call it. By tokens, for any language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from driftctl.drift.heuristics.imports import import_statements
from driftctl.drift.heuristics.removed_function import family_of
from driftctl.model.source import Source
from driftctl.text.lexer import NAME

_DECLARES = frozenset(
    {"def", "class", "function", "func", "fun", "fn", "as", "let", "var", "val", "const", "type", "struct", "enum"}
    | {"define", "local", "global", "nonlocal", "lambda", "interface", "object", "mut", "static", "alias", "namespace"}
    | {"for", "abstract"}
)
_MEMBER = frozenset({".", "->", "::"})
_ASSIGNS = frozenset({"=", ":=", "=>"})
_BEFORE_A_COMMAND = frozenset({"then", "else", "do", "if", "while", "&&", "||", "(", "!", "{", "=", "return"})
_SHELL_COMMAND = r"(?:^|[;&|`!]|(?<![=(])\(|(?<!\$)\{|\b(?:then|else|elif|do|if|while|until)\s)\s*%s(?=$|[\s;&|)`])"
_SHELL_PATTERN = re.compile(r"\s*\(?[\w\s|*\"'.-]+\)")
_HEREDOC = re.compile(r"<<<?[-~]? ?[\"'\\]?([A-Z_]\w*)\b.*\n(?s:.*?)^[ \t]*\1\b", re.MULTILINE)
_DISABLED = re.compile(r"^[ \t]*#[ \t]*if[ \t]+0\b(?s:.*?)^[ \t]*#[ \t]*(?:else|elif|endif)", re.MULTILINE)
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
    path: Sequence[str] = ()
    """All that leads up to a member, such as `crate :: a ::`."""


def mentions(source: Source, name: str) -> Iterator[Mention]:
    """The header of a function is no mention, unless it binds the name inside another."""
    code = source.code
    places = [at for at, token in enumerate(code.tokens) if token == name]
    statements = import_statements(source) if places else []
    headers = [it for it in source.outline.functions if it.name == name] if places else []
    inert = _inert_lines(source)
    yield from (it for it in _interpolated(source, name) if it.line not in inert)
    for at in places:
        line = code.line_of(at)
        before, after = _token(source, at - 1), _token(source, at + 1)
        if line in inert:
            continue
        if header := next((it for it in headers if line in it.lines and before != "@"), None):
            headers.remove(header)
            if header.nested:
                yield Mention(Role.BINDS, line)
        elif statement := next((tokens for lines, tokens in statements if line in lines), None):
            is_alias = before in ("as", ":") and _token(source, at - 2) != name
            yield Mention(Role.BINDS if is_alias else Role.IMPORTS, line, statement=statement)
        elif source.language == "bash":
            yield Mention(Role.CALLS if _is_a_command(source, at) else Role.OTHER, line)
        elif source.language == "cpp" and code.tokens_of(line)[0] == "using":
            yield Mention(Role.BINDS, line)
        else:
            is_member = before in _MEMBER or (before == ":" and source.language == "lua")
            is_member = is_member and not (before == "." and _token(source, at - 2) == ".")
            # In these `->` leads to the body of a lambda.
            is_member = is_member and not (before == "->" and family_of(source.language) == "jvm")
            receiver = _token(source, at - 2 - (_token(source, at - 2) == "?")) if is_member else None
            path = _path_to(source, at) if is_member else ()
            yield Mention(_role(source, at, before, after, is_member), line, receiver, path=path)


def _token(source: Source, at: int) -> str:
    return source.code.tokens[at] if 0 <= at < len(source.code.tokens) else ""


def _path_to(source: Source, at: int) -> Sequence[str]:
    start = max(0, at - 2)
    while start > 1 and source.code.tokens[start - 1] in _MEMBER:
        start -= 2
    return source.code.tokens[start:at]


def _inert_lines(source: Source) -> set[int]:
    """What the lexer takes for code, though it never runs: a here-document, or what is under `#if 0`."""
    family, text = family_of(source.language), source.text
    pattern = _DISABLED if family == "c" else _HEREDOC if family in ("bash", "ruby", "php") else None
    lines: set[int] = set()
    for found in pattern.finditer(text) if pattern else ():
        first = text.count("\n", 0, found.start()) + 1
        lines.update(range(first, first + found[0].count("\n")))
    return lines


def _interpolated(source: Source, name: str) -> Iterator[Mention]:
    quote = {"bash": '"', "python": 'f"'}.get(source.language or "", "`")
    strings = [(at, token) for at, token in enumerate(source.code.tokens) if name in token and token.startswith(quote)]
    if source.language == "go" or not strings:
        return
    escaped = re.escape(name)
    if source.language == "bash":
        call = re.compile(rf"(?<!\\)\$\(\s*{escaped}[\s)]")
    elif source.language == "python":
        call = re.compile(rf"(?<!\{{)\{{(?!\{{)[^{{}}]*?(?<![\w.]){escaped}\(")
    else:
        call = re.compile(rf"(?<!\\)\$\{{[^{{}}]*?(?<![\w.]){escaped}\(")
    yield from (Mention(Role.CALLS, source.code.line_of(at)) for at, token in strings if call.search(token))


def _is_a_command(source: Source, at: int) -> bool:
    """Not a word of a longer one, a pattern of a `case`, an item of an array or text in a string of many lines."""
    tokens, line = source.code.tokens, source.code.line_of(at)
    text = source.lines[line]
    if not re.search(_SHELL_COMMAND % re.escape(tokens[at]), text):
        return False
    if at == source.code.starts[line] and line and re.search(r"[^\s&|;]\s*\\$", source.lines[line - 1].rstrip()):
        return False
    if (pattern := _SHELL_PATTERN.match(text)) and tokens[at] in pattern[0]:
        return False
    start = _enclosing(source, at)
    is_item = start is not None and _token(source, start - 1) in ("=", "+=")
    return not is_item and not any(tokens[:at].count(quote) % 2 for quote in "\"'")


def _role(source: Source, at: int, before: str, after: str, is_member: bool) -> Role:
    code, language = source.code, source.language
    line = code.line_of(at)
    is_first, is_last = at == code.starts[line], at + 1 == code.starts[line + 1]
    if (role := _role_in_its_language(source, at, before, after)) is not None:
        return role
    if (before in _DECLARES and not is_first) or after in _ASSIGNS:
        is_keyword_argument = language == "python" and before in ("(", ",") and not _is_parameter(source, at)
        return Role.OTHER if is_keyword_argument and after == "=" and _enclosing(source, at) is not None else Role.BINDS
    is_command = language == "ruby" and not is_member and (is_first or before in _BEFORE_A_COMMAND)
    if is_command and after not in (":", ",", ")"):
        return Role.CALLS
    if _arguments(source, at) and not is_last:
        follows_a_type = not is_first and (code.shape[at - 1] == NAME or before in ("*", ">", "]")) and not is_member
        is_prototype = follows_a_type and before not in ("new", "assert") and _is_declaration(source, at, before)
        return Role.OTHER if is_prototype else Role.CALLS
    if before == "@" or (before == "<" and family_of(language) == "script" and code.tokens[at][0].isupper()):
        return Role.CALLS if language != "ruby" else Role.OTHER
    if is_member:
        return Role.CALLS if language == "ruby" or (language == "java" and before == "::") else Role.OTHER
    return Role.BINDS if (before == ":" and language == "ruby") or _binds_in_a_list(source, at, after) else Role.OTHER


def _role_in_its_language(source: Source, at: int, before: str, after: str) -> Role | None:
    """Where a language differs from the rest."""
    code = source.code
    line, name = code.line_of(at), re.escape(code.tokens[at])
    text = source.lines[line]
    match family_of(source.language):
        case "script":
            return _role_in_a_script(source, at, before, after)
        case "c":
            return _role_in_c(source, at, before, after)
        case "go" if after == "(" and (start := _enclosing(source, at)) and code.tokens[start - 1] == "interface":
            return Role.OTHER
        case "rust" if text.lstrip().startswith(("#[", "#![")):
            return Role.OTHER
        case "rust" if after != "(" and _is_given_to_a_macro(source, at):
            return Role.BINDS
        case "php" if before == "new" or re.search(rf"\w\\{name}\b", text):
            return Role.OTHER
        case "ruby" if re.search(rf"\b{name}[?!](?!=)", text):
            return Role.OTHER
        case "ruby" if re.search(rf"%[iIwW][\[(][^\])]*\b{name}\b", source.text):
            return Role.BINDS
        case "csharp" if after in ("{", ";") and at and (code.shape[at - 1] == NAME or before in (">", "?")):
            return Role.BINDS
        case "swift" if before == "case":
            return Role.BINDS
        case "jvm" | "swift" if after == "{" and source.language != "java" and _is_in_a_function(source, line):
            return Role.CALLS if at == code.starts[line] or before in ("=", "return") else None
    return None


def _role_in_a_script(source: Source, at: int, before: str, after: str) -> Role | None:
    code, name = source.code, source.code.tokens[at]
    line = code.line_of(at)
    if re.fullmatch(rf"(?:module \. )?exports \. [\w$]+ = {re.escape(name)}", " ".join(code.tokens_of(line))):
        return Role.CALLS if before == "=" else Role.OTHER if after == "=" and _token(source, at + 2) == name else None
    if (opening := _arguments(source, at)) and before not in _DECLARES:
        opens_line = at == code.starts[line] and before not in ("?", ".", "&&", "||", "??")
        is_typed = (opens_line or before == "{") and _token(source, _closing(source, opening) + 1) == ":"
        is_prose = at > code.starts[line] and code.shape[at - 1] == NAME and before not in ("void", "delete")
        return Role.OTHER if is_typed or is_prose else None  # A member of a type, or text in JSX.
    if (start := _enclosing(source, at)) and code.tokens[start] == "{" and before in ("{", ",", ":"):
        lead = " ".join(code.tokens[max(0, start - 2) : start])
        if lead.endswith("export") or (lead in ("exports =", "export default") and after in (",", "}")):
            return Role.CALLS
    return None


def _role_in_c(source: Source, at: int, before: str, after: str) -> Role | None:
    code = source.code
    line = code.line_of(at)
    is_pointer = before == "*" and after == ")" and _token(source, at + 2) == "("
    if is_pointer or (after == ";" and at and (code.shape[at - 1] == NAME or before == ">")):
        return Role.BINDS
    if after != "(":
        return Role.BINDS if _is_given_to_a_macro(source, at) else None
    if _is_in_a_function(source, line) or source.lines[line].lstrip().startswith("#"):
        return None
    end = _closing(source, at + 1)
    # A definition that the parser missed, or a pure virtual method.
    is_defined = _token(source, end + 1) == "{" or re.match(r"(?:const )?= 0", " ".join(code.tokens[end + 1 : end + 4]))
    return Role.BINDS if is_defined else None


def _is_given_to_a_macro(source: Source, at: int) -> bool:
    """Outside any function, where a macro may well define it."""
    start = _enclosing(source, at)
    if not start or not (source.code.tokens[start - 1] == "!" or source.code.tokens[start - 1].isupper()):
        return False
    return not _is_in_a_function(source, source.code.line_of(at))


def _is_in_a_function(source: Source, line: int) -> bool:
    return any(line in it.lines for it in source.outline.functions)


def _arguments(source: Source, at: int) -> int | None:
    """The bracket that opens them, after any type arguments."""
    tokens = source.code.tokens
    if _token(source, at + 1) == "(":
        return at + 1
    if source.language in ("go", "scala"):
        pattern = r"\[ [\w .,*\[\]]+? \] \("
    elif source.language in ("typescript", "tsx", "csharp", "cpp", "kotlin", "rust"):
        pattern = r"(?::: )?< [\w .,:<>\[\]{}&*?]+? > \("
    else:
        return None
    found = re.match(pattern, " ".join(tokens[at + 1 : at + 30]))
    return at + 1 + found[0].count(" ") if found else None


def _is_declaration(source: Source, at: int, before: str) -> bool:
    """`int count(...)` declares, where `a * count(...)` and `await count(...)` call."""
    if family_of(source.language) not in ("c", "jvm", "csharp") or source.language == "kotlin":
        return False
    return not _is_in_a_function(source, source.code.line_of(at)) or before[-1].isalnum()


def _binds_in_a_list(source: Source, at: int, after: str) -> bool:
    """A parameter, a field, one target of several, or a part of a pattern."""
    code = source.code
    line = code.line_of(at)
    rest = code.tokens[at + 1 : code.starts[line + 1]]
    if after in (":", "func", "in", "of") and _token(source, at - 1) not in ("?", "case", "if"):
        return True
    if after == "?" and _token(source, at + 2) == ":":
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


def _closing(source: Source, start: int) -> int:
    """The bracket that closes one, or the end of the tokens."""
    depth, shape = 0, source.code.shape
    for position in range(start, min(start + _REACH, len(shape))):
        depth += (shape[position] in _OPENING) - (shape[position] in _CLOSING)
        if not depth:
            return position
    return len(shape)


def _enclosing(source: Source, at: int) -> int | None:
    """The bracket that a token stands in."""
    depth = 0
    for position in range(at - 1, max(-1, at - _REACH), -1):
        depth += (source.code.shape[position] in _CLOSING) - (source.code.shape[position] in _OPENING)
        if depth < 0:
            return position
    return None
