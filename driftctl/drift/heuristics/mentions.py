"""Classifies each mention of a name in a file as a binding, an import or a call, from the tokens of any language."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import compress, count

from driftctl.drift.heuristics.imports import import_statements
from driftctl.drift.heuristics.removed_function import family_of
from driftctl.model.source import Code, Source
from driftctl.source.components import is_component, only_scripts
from driftctl.text.lexer import NAME

_DECLARATION_KEYWORDS = frozenset(
    {"def", "class", "function", "func", "fun", "fn", "as", "let", "var", "val", "const", "type", "struct", "enum"}
    | {"define", "local", "global", "nonlocal", "lambda", "interface", "object", "mut", "static", "alias", "namespace"}
    | {"for", "abstract"}
)
_MEMBER_OPERATORS = frozenset({".", "->", "::"})
_ASSIGNMENTS = frozenset({"=", ":=", "=>"})
_BEFORE_RUBY_COMMAND = frozenset({"then", "else", "do", "if", "while", "&&", "||", "(", "!", "{", "=", "return"})
_SHELL_COMMAND = r"(?:^|[;&|`!]|(?<![=(])\(|(?<!\$)\{|\b(?:then|else|elif|do|if|while|until)\s)\s*%s(?=$|[\s;&|)`])"
_INTERPOLATED_CALLS = {
    "bash": ('"', r"(?<!\\)\$\(\s*%s[\s)]"),
    "python": ('f"', r"(?<!\{)\{(?!\{)[^{}]*?(?<![\w.])%s\("),
}
_TEMPLATE_CALL = ("`", r"(?<!\\)\$\{[^{}]*?(?<![\w.])%s\(")
"""How a string that can contain code starts, and the pattern of a call inside it."""
_CASE_PATTERN = re.compile(r"\s*\(?[\w\s|*\"'.-]+\)")
_HEREDOC = re.compile(r"<<<?[-~]? ?[\"'\\]?([A-Z_]\w*)\b.*\n(?s:.*?)^[ \t]*\1\b", re.MULTILINE)
_IF_0_BLOCK = re.compile(r"^[ \t]*#[ \t]*if[ \t]+0\b(?s:.*?)^[ \t]*#[ \t]*(?:else|elif|endif)", re.MULTILINE)
_OPENING, _CLOSING = "([{", ")]}"
_MAX_SCAN_TOKENS = 300


class Role(Enum):
    BINDS = auto()
    """Defines the name as a variable, parameter, class, alias or nested function."""
    IMPORTS = auto()
    CALLS = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Mention:
    role: Role
    line: int
    """Counted from 0."""
    receiver: str | None = None
    """For a member access, the token before the dot."""
    statement: Sequence[str] = ()
    """For an import, all the tokens of the statement."""
    path: Sequence[str] = ()
    """For a member access, all the tokens that qualify it, such as `crate :: a ::`."""


class _Token:
    """One occurrence of the name, and the tokens around it."""

    def __init__(self, source: Source, index: int) -> None:
        self.source, self.code, self.index = source, source.code, index
        self.before, self.text, self.after = self.peek(-1), self.peek(0), self.peek(1)
        self.line = self.code.line_of(index)
        self.starts_line = index == self.code.starts[self.line]
        self.follows_name = index > 0 and self.code.shape[index - 1] == NAME

    def peek(self, offset: int) -> str:
        return self.code.tokens[self.index + offset] if 0 <= self.index + offset < len(self.code.tokens) else ""

    def is_in_function(self) -> bool:
        return bool(self.source.outline.functions_at(self.line))

    def enclosing_bracket(self) -> int | None:
        """Return the index of the nearest bracket before this token that is still open."""
        return next(_enclosing_brackets(self.code, self.index, -1), None)

    def before_bracket(self) -> str:
        return self.code.tokens[start - 1] if (start := self.enclosing_bracket()) else ""


def find_mentions(source: Source, name: str) -> Iterator[Mention]:
    """Yield the mentions of a name. A function's own header is left out, unless it is nested and so binds the name."""
    tokens = [_Token(source, index) for index in compress(count(), map(name.__eq__, source.code.tokens))]
    statements = import_statements(source) if tokens else []
    definitions = [it for it in source.outline.functions if it.name == name] if tokens else []
    inert = _inert_lines(source)
    yield from (it for it in _calls_in_strings(source, name) if it.line not in inert)
    for token in (it for it in tokens if it.line not in inert):
        line = token.line
        if definition := next((it for it in definitions if line in it.lines and token.before != "@"), None):
            definitions.remove(definition)
            if definition.nested:
                yield Mention(Role.BINDS, line)
        elif statement := next((statement for lines, statement in statements if line in lines), None):
            is_alias = token.before in ("as", ":") and token.peek(-2) != name
            yield Mention(Role.BINDS if is_alias else Role.IMPORTS, line, statement=statement)
        elif source.language == "bash":
            yield Mention(Role.CALLS if _is_shell_command(token) else Role.OTHER, line)
        elif source.language == "cpp" and source.code.tokens_of(line)[0] == "using":
            yield Mention(Role.BINDS, line)
        elif _is_member(token):
            receiver = token.peek(-3 if token.peek(-2) == "?" else -2)
            yield Mention(_role(token, is_member=True), line, receiver, path=_qualifier(token))
        else:
            yield Mention(_role(token, is_member=False), line)


def _is_member(token: _Token) -> bool:
    is_range = token.before == "." and token.peek(-2) == "."
    is_lambda = token.before == "->" and family_of(token.source.language) == "jvm"
    is_lua_method = token.before == ":" and token.source.language == "lua"
    return is_lua_method or (token.before in _MEMBER_OPERATORS and not is_range and not is_lambda)


def _qualifier(token: _Token) -> Sequence[str]:
    start = max(0, token.index - 2)
    while start > 1 and token.code.tokens[start - 1] in _MEMBER_OPERATORS:
        start -= 2
    return token.code.tokens[start : token.index]


def _inert_lines(source: Source) -> set[int]:
    """Return the lines that the lexer takes for code although they never run: here-documents and `#if 0` blocks.

    A component's markup is among them, because `source/modules` tells its expressions from its prose.
    """
    if is_component(source.path):
        scripts = only_scripts(source.path, source.raw).split(b"\n")
        return {number for number, line in enumerate(scripts) if not line.strip()}
    family, text = family_of(source.language), source.text
    pattern = _IF_0_BLOCK if family == "c" else _HEREDOC if family in ("bash", "ruby", "php") else None
    lines: set[int] = set()
    for found in pattern.finditer(text) if pattern else ():
        first = text.count("\n", 0, found.start()) + 1
        lines.update(range(first, first + found[0].count("\n")))
    return lines


def _calls_in_strings(source: Source, name: str) -> Iterator[Mention]:
    quote, call = _INTERPOLATED_CALLS.get(source.language or "", _TEMPLATE_CALL)
    for index, token in enumerate(source.code.tokens) if source.language != "go" else ():
        if name in token and token.startswith(quote) and re.search(call % re.escape(name), token):
            yield Mention(Role.CALLS, source.code.line_of(index))


def _is_shell_command(token: _Token) -> bool:
    """Whether the word is run: it is not part of a longer word, an argument, a `case` pattern, an array or a string."""
    lines, line = token.source.lines, token.line
    if not re.search(_SHELL_COMMAND % re.escape(token.text), lines[line]):
        return False
    if token.starts_line and line and re.search(r"[^\s&|;]\s*\\$", lines[line - 1].rstrip()):
        return False
    if (pattern := _CASE_PATTERN.match(lines[line])) and token.text in pattern[0]:
        return False
    is_array_item = token.before_bracket() in ("=", "+=")
    return not is_array_item and not any(token.code.tokens[: token.index].count(quote) % 2 for quote in "\"'")


def _role(token: _Token, *, is_member: bool) -> Role:
    language, before, after = token.source.language, token.before, token.after
    if (role := _language_specific_role(token)) is not None:
        return role
    if (before in _DECLARATION_KEYWORDS and not token.starts_line) or after in _ASSIGNMENTS:
        is_keyword_arg = language == "python" and before in ("(", ",") and after == "=" and not _is_parameter(token)
        return Role.OTHER if is_keyword_arg and token.enclosing_bracket() is not None else Role.BINDS
    is_command = language == "ruby" and not is_member and (token.starts_line or before in _BEFORE_RUBY_COMMAND)
    if is_command and after not in (":", ",", ")"):
        return Role.CALLS
    if _arguments_start(token) and token.index + 1 != token.code.starts[token.line + 1]:
        return Role.OTHER if not is_member and _is_prototype(token) else Role.CALLS
    if before == "@" or (before == "<" and family_of(language) == "script" and token.text[0].isupper()):
        return Role.CALLS if language != "ruby" else Role.OTHER
    if is_member:
        return Role.CALLS if language == "ruby" or (language == "java" and before == "::") else Role.OTHER
    return Role.BINDS if (before == ":" and language == "ruby") or _binds_in_list(token) else Role.OTHER


def _language_specific_role(token: _Token) -> Role | None:
    """Return the role where a language differs from the rest, or None if the general rules apply."""
    source, before, after = token.source, token.before, token.after
    name, text = re.escape(token.text), source.lines[token.line]
    match family_of(source.language):
        case "script":
            return _javascript_role(token)
        case "c":
            return _c_role(token)
        case "go" if after == "(" and token.before_bracket() == "interface":
            return Role.OTHER
        case "rust" if text.lstrip().startswith(("#[", "#![")):
            return Role.OTHER
        case "rust" if after != "(" and _is_macro_argument(token):
            return Role.BINDS
        case "php" if before == "new" or re.search(rf"\w\\{name}\b", text):
            return Role.OTHER
        case "ruby" if re.search(rf"\b{name}[?!](?!=)", text):
            return Role.OTHER
        case "ruby" if re.search(rf"%[iIwW][\[(][^\])]*\b{name}\b", source.text):
            return Role.BINDS
        case "csharp" if after in ("{", ";") and (token.follows_name or before in (">", "?")):
            return Role.BINDS
        case "swift" if before == "case":
            return Role.BINDS
        case "jvm" | "swift" if after == "{" and source.language != "java" and token.is_in_function():
            return Role.CALLS if token.starts_line or before in ("=", "return") else None
    return None


def _javascript_role(token: _Token) -> Role | None:
    """Exporting a name counts as calling it, since the export fails too once the name is undefined."""
    code, name, before, after = token.code, token.text, token.before, token.after
    if re.fullmatch(rf"(?:module \. )?exports \. [\w$]+ = {re.escape(name)}", " ".join(code.tokens_of(token.line))):
        return Role.CALLS if before == "=" else Role.OTHER if after == "=" and token.peek(2) == name else None
    if (opening := _arguments_start(token)) and before not in _DECLARATION_KEYWORDS:
        starts_member = before == "{" or (token.starts_line and before not in ("?", ".", "&&", "||", "??"))
        is_type_member = starts_member and _after_brackets(code, opening).partition(" ")[0] == ":"
        is_jsx_text = not token.starts_line and token.follows_name and before not in ("void", "delete")
        return Role.OTHER if is_type_member or is_jsx_text else None
    if (start := token.enclosing_bracket()) and code.tokens[start] == "{" and before in ("{", ",", ":"):
        lead = " ".join(code.tokens[max(0, start - 2) : start])
        if lead.endswith("export") or (lead in ("exports =", "export default") and after in (",", "}")):
            return Role.CALLS
    return None


def _c_role(token: _Token) -> Role | None:
    is_pointer = token.before == "*" and token.after == ")" and token.peek(2) == "("
    if is_pointer or (token.after == ";" and (token.follows_name or token.before == ">")):
        return Role.BINDS
    if token.after != "(":
        return Role.BINDS if _is_macro_argument(token) else None
    if token.is_in_function() or token.source.lines[token.line].lstrip().startswith("#"):
        return None
    # Look for a definition that the parser missed, or a pure virtual method.
    return Role.BINDS if re.match(r"\{|(?:const )?= 0", _after_brackets(token.code, token.index + 1)) else None


def _is_macro_argument(token: _Token) -> bool:
    """Whether the name is passed to a macro outside any function, where the macro may well define it."""
    macro = token.before_bracket()
    return (macro == "!" or macro.isupper()) and not token.is_in_function()


def _arguments_start(token: _Token) -> int | None:
    """Return the index of the parenthesis that opens a call's arguments, after any type arguments."""
    start = token.index + 1
    if token.after == "(":
        return start
    if token.source.language in ("go", "scala"):
        pattern = r"\[ [\w .,*\[\]]+? \] \("
    elif token.source.language in ("typescript", "tsx", "csharp", "cpp", "kotlin", "rust"):
        pattern = r"(?::: )?< [\w .,:<>\[\]{}&*?]+? > \("
    else:
        return None
    found = re.match(pattern, " ".join(token.code.tokens[start : start + 29]))
    return start + found[0].count(" ") if found else None


def _is_prototype(token: _Token) -> bool:
    """Whether this is a declaration like `int count(...)`, and not a call like `a * count(...)` or `new count(...)`."""
    language, before = token.source.language, token.before
    if family_of(language) not in ("c", "jvm", "csharp") or language == "kotlin" or before in ("new", "assert"):
        return False
    follows_type = not token.starts_line and (token.follows_name or before in ("*", ">", "]"))
    return follows_type and (not token.is_in_function() or before[-1].isalnum())


def _binds_in_list(token: _Token) -> bool:
    """Whether the name is a parameter, a field, one of several assignment targets, or part of a pattern."""
    code, after = token.code, token.after
    rest = code.tokens[token.index + 1 : code.starts[token.line + 1]]
    if after in (":", "func", "in", "of") and token.before not in ("?", "case", "if"):
        return True
    if after == "?" and token.peek(2) == ":":
        return True
    if after in (",", ")", "]", "}", "|") and not {"=", ":=", "in", "of", "->", "|"}.isdisjoint(rest):
        return True
    precedes_go_type = token.source.language == "go" and bool(rest) and code.shape[token.index + 1] in (NAME, "*", "[")
    return precedes_go_type or _is_parameter(token)


def _is_parameter(token: _Token) -> bool:
    if any(token.text in it.parameters for it in token.source.outline.functions_at(token.line)):
        return True
    code = token.code
    for end in _enclosing_brackets(code, token.index, +1):
        if code.tokens[end + 1] in (*_ASSIGNMENTS, "->"):
            return True
        if code.shape[end] == ")":
            start = token.enclosing_bracket()
            return start is not None and not {"function", "func"}.isdisjoint(code.tokens[max(0, start - 2) : start])
    return False


def _after_brackets(code: Code, start: int) -> str:
    """Return the three tokens after the bracket that closes the one at `start`, joined by spaces."""
    return next((" ".join(code.tokens[end + 1 : end + 4]) for end in _enclosing_brackets(code, start, +1)), "")


def _enclosing_brackets(code: Code, start: int, direction: int) -> Iterator[int]:
    """Yield the indexes of the unmatched brackets before (-1) or after (+1) a token, except the file's last token."""
    stop = max(-1, min(start + direction * _MAX_SCAN_TOKENS, len(code.shape) - 1))
    depth = 0
    for index in range(start + direction, stop, direction):
        depth += direction * ((code.shape[index] in _OPENING) - (code.shape[index] in _CLOSING))
        if depth < 0:
            yield index
            depth = 0
