"""The supported languages. Each has a row here and a query file in `queries/`."""

from dataclasses import dataclass, replace

from driftctl.source.components import has_typescript, is_component
from driftctl.system.paths import basename
from driftctl.text.lexer import SLASH_COMMENTS, Syntax


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    suffixes: str
    grammar: str
    """The grammar's `module.function`, without the `tree_sitter_` prefix."""
    syntax: Syntax
    queries: str = ""
    """The names of the query files, if they differ from the language's name."""
    indented: bool = False
    """Whether indentation defines blocks."""
    overloads: bool = False
    """Whether functions can share a name if their parameters differ."""


_DOUBLE_QUOTED = r'"(?:[^"\\\n]++|\\.)*+"'
_SINGLE_QUOTED = r"'(?:[^'\\\n]++|\\.)*+'"
_CHARACTER = r"'(?:[^'\\\n]|\\[^'\n]{1,9}|\\')'"
_TRIPLE_QUOTED = r'"""(?:[^"\\]++|\\.|"(?!""))*+"""'
_BACKTICKED = r"`(?:[^`\\]|\\.)*+`"
_HASH_COMMENTS = r"\#[^\n]*"
_QUOTED = (_DOUBLE_QUOTED, _SINGLE_QUOTED)
_C_QUOTED = (_DOUBLE_QUOTED, _CHARACTER)
_C_FLOW = "if else for while do switch case default break continue return"
_C_ERRORS = "try catch finally throw new"
_PYTHON_QUOTED = (_TRIPLE_QUOTED, _TRIPLE_QUOTED.replace('"', "'"), *_QUOTED)
_REGEX = r"(?:(?<=[(,=:!&|])|(?<=[(,=:!&|] ))/(?![/*>])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,200}\]){1,200}/"

_PYTHON = Syntax(
    _HASH_COMMENTS,
    tuple(rf"[rRbBfFuUtT]{{0,2}}{quoted}" for quoted in _PYTHON_QUOTED),
    "if elif else for while try except finally with break continue return raise yield def class lambda import from as "
    "in is not and or assert del pass global nonlocal async await",
    docstrings=True,
    optional_semicolons=True,
)
_SCRIPT = Syntax(
    SLASH_COMMENTS,
    (*_QUOTED, _BACKTICKED, _REGEX),
    f"{_C_FLOW} {_C_ERRORS} function class const let var import export async await yield typeof instanceof in of",
    optional_semicolons=True,
)
_GO = Syntax(
    SLASH_COMMENTS,
    (*_C_QUOTED, "`[^`]*+`"),
    "if else for switch case default break continue return func go defer select range var const type struct import",
)
_RUST = Syntax(
    SLASH_COMMENTS,
    (r'r\#"(?:[^"]|"(?!\#))*+"\#', r'"(?:[^"\\]|\\.)*+"', _CHARACTER),
    "if else for while loop match break continue return fn let mut impl struct enum trait use pub in as async await",
)
_JAVA = Syntax(
    SLASH_COMMENTS,
    (_TRIPLE_QUOTED, *_C_QUOTED),
    f"{_C_FLOW} {_C_ERRORS} foreach class interface import using public private protected static instanceof await",
)
_CSHARP = replace(_JAVA, strings=(r'@\$?"(?:[^"]|"")*+"', *_JAVA.strings))
_KOTLIN = Syntax(
    SLASH_COMMENTS,
    (r'""".*?(?:"""|\Z)', *_C_QUOTED),
    "if else for while do when break continue return try catch finally throw fun val var class object import in is",
    optional_semicolons=True,
)
_SCALA = Syntax(
    SLASH_COMMENTS,
    _KOTLIN.strings,
    f"if else for while do match case return yield {_C_ERRORS} def val var class object trait import",
    optional_semicolons=True,
)
_SWIFT = Syntax(
    SLASH_COMMENTS,
    (_TRIPLE_QUOTED, _DOUBLE_QUOTED),
    f"{_C_FLOW} guard try catch throw defer func let var class struct enum import in await",
    optional_semicolons=True,
)
_C = Syntax(SLASH_COMMENTS, _C_QUOTED, f"{_C_FLOW} try catch throw goto struct enum typedef static const sizeof")
_CPP = replace(_C, strings=(r'R"\w{0,16}\(.*?(?:\)\w{0,16}"|\Z)', *_C.strings))
_RUBY = Syntax(
    rf"{_HASH_COMMENTS}|(?<![^\n])=begin.*?(?:\n=end|\Z)",
    _QUOTED,
    "if elsif else unless for while until do case when break next return begin rescue ensure raise yield def end class "
    "module and or not",
    optional_semicolons=True,
)
_PHP = Syntax(
    rf"{SLASH_COMMENTS}|\#(?!\[)[^\n]*",
    _QUOTED,
    f"{_C_FLOW} {_C_ERRORS} elseif foreach as function fn class use public private protected static",
)
_BASH = Syntax(
    r"(?<![^\s;])\#[^\n]*",
    (_DOUBLE_QUOTED, "'[^'\n]*+'"),
    "if then elif else fi for while until do done case esac in function return local break continue",
    optional_semicolons=True,
)
_LUA = Syntax(
    r"--\[\[.*?(?:\]\]|\Z)|--[^\n]*",
    (*_QUOTED, r"\[\[.*?(?:\]\]|\Z)"),
    "if then elseif else end for while repeat until do in function return local break and or not",
    optional_semicolons=True,
)
_ELIXIR = Syntax(
    r"(?<!\?)\#[^\n]*",
    (_TRIPLE_QUOTED, *_QUOTED),
    "if else unless case cond with for do end fn when try rescue catch after raise def defp defmodule and or not in",
    optional_semicolons=True,
)

PYTHON = Language("python", "py pyi pyw", "python.language", _PYTHON, indented=True)
LANGUAGES = (
    PYTHON,
    Language("javascript", "js jsx mjs cjs", "javascript.language", _SCRIPT, "script javascript"),
    Language("typescript", "ts mts cts", "typescript.language_typescript", _SCRIPT, "script typescript"),
    Language("tsx", "tsx", "typescript.language_tsx", _SCRIPT, "script typescript"),
    Language("go", "go", "go.language", _GO),
    Language("rust", "rs", "rust.language", _RUST),
    Language("java", "java", "java.language", _JAVA, overloads=True),
    Language("kotlin", "kt kts", "kotlin.language", _KOTLIN, overloads=True),
    Language("c", "c", "c.language", _C),
    # A `.h` file may be either, and the C++ grammar parses nearly all C.
    Language("cpp", "cc cpp cxx h hh hpp hxx", "cpp.language", _CPP, "c cpp", overloads=True),
    Language("csharp", "cs", "c_sharp.language", _CSHARP, overloads=True),
    Language("ruby", "rb rake", "ruby.language", _RUBY),
    Language("php", "php", "php.language_php", _PHP),
    Language("swift", "swift", "swift.language", _SWIFT, overloads=True),
    Language("scala", "scala sc", "scala.language", _SCALA, overloads=True),
    Language("bash", "sh bash", "bash.language", _BASH),
    Language("lua", "lua", "lua.language", _LUA),
    Language("elixir", "ex exs", "elixir.language", _ELIXIR, overloads=True),
)
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}
_INTERPRETERS = {
    "py": b"python pypy uv",
    "js": b"node nodejs zx",
    "ts": b"deno bun tsx ts-node",
    "sh": b"bash sh dash",
    "rb": b"ruby",
    "lua": b"lua luajit",
    "php": b"php",
    "exs": b"elixir",
}
_BY_INTERPRETER = {name: _BY_SUFFIX[suffix] for suffix, names in _INTERPRETERS.items() for name in names.split()}
_COMPONENT = replace(_SCRIPT, comments=rf"<!--.*?(?:-->|\Z)|{SLASH_COMMENTS}")
_IN_COMPONENT = {suffix: replace(_BY_SUFFIX[suffix], syntax=_COMPONENT) for suffix in ("ts", "tsx")}
"""The tokens of a component cover its markup too. The TSX grammar also parses JavaScript."""


def language_of(path: str, raw: bytes) -> Language | None:
    _, dot, suffix = basename(path).rpartition(".")
    if not dot and raw.startswith(b"#!"):
        words = raw[2:200].partition(b"\n")[0].split()
        programs = (word.rpartition(b"/")[2].removeprefix(b"-S").rstrip(b"0123456789.") for word in words)
        known = [_BY_INTERPRETER[name] for name in programs if name in _BY_INTERPRETER]
        return known[-1] if known else None  # One program may start another, as in `uv run bash`.
    if is_component(path):
        return _IN_COMPONENT["ts" if has_typescript(path, raw) else "tsx"]
    return _BY_SUFFIX.get(suffix.lower()) if dot else None
