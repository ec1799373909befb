"""Names that a language provides without an import, so a call to one says nothing about the project's code."""

import builtins
import io

_CONVENTIONAL = """
    self this cls args kwargs err ctx string bool int float void byte char long double uint int64 usize str Any None
    Some Ok Err Option Result Vec Self main fmt console log nil final match select with async default export from
    extends ValueError Exception Optional Override override pytest testing assertEqual assertEquals assertTrue Equal
"""

_FUNCTIONS = {
    "python": " ".join(dir(builtins)) + " anext aiter cmp unicode basestring xrange long reduce",
    "script": """alert atob btoa cancelAnimationFrame clearInterval clearTimeout close confirm decodeURI
        decodeURIComponent encodeURI encodeURIComponent escape eval fetch getComputedStyle isFinite isNaN open
        parseFloat parseInt print prompt queueMicrotask requestAnimationFrame require setImmediate setInterval
        setTimeout structuredClone unescape Array Boolean Date Error Map Number Object Promise RegExp Set String Symbol
        URL WeakMap Event describe it test expect beforeEach afterEach fail""",
    "go": "append cap clear close complex copy delete imag len make max min new panic print println real recover any",
    "rust": "drop size_of align_of",
    "c": """abort abs assert atoi calloc ceil close exit fabs fclose floor fmax fmin fopen fprintf free getenv getline
        isalpha isdigit isspace log log2 malloc max memchr memcmp memcpy memmem memmove memset min open pow printf qsort
        read realloc round snprintf asprintf vasprintf vsnprintf sprintf sqrt strcasecmp strncasecmp strchr strcmp
        strcpy strdup strerror strlcat strlcpy strlen strncmp strndup strnlen strsep strstr strtol swap tolower toupper
        write""",
    "jvm": """check error require print println run let apply also with use repeat lazy listOf mapOf setOf arrayOf maxOf
        minOf assert identity locally implicitly equals hashCode toString clone getClass values valueOf""",
    "csharp": "Equals GetHashCode GetType ToString nameof",
    "swift": "abs assert debugPrint dump fatalError max min precondition print stride swap type zip",
    "ruby": "Array Float Integer String abort exit format lambda loop open p pp print proc puts rand sleep system warn",
    "bash": "basename cat cd cp dirname echo find grep kill ls mkdir mv printf realpath rm sed sleep test timeout",
    "lua": "assert error ipairs next pairs pcall print rawget select setmetatable tonumber tostring type unpack",
    "php": "array_is_list array_key_first array_key_last count is_countable is_iterable str_contains str_ends_with "
    "str_starts_with random_bytes hash_equals json_validate array_find array_any array_all",
}
_METHODS = frozenset(
    [name for kind in (dict, list, set, str, bytes, io.TextIOWrapper) for name in dir(kind)]
    + """bind call apply catch concat every fill filter forEach has includes indexOf map push reduce set shift slice
    some splice test then toString valueOf equals hashCode length size len isEmpty is_empty contains put next iter clone
    unwrap into from new to_s each Error String Len Close Read Write Get Set Add Equals ToString Contains""".split()  # noqa: SIM905
)
_INHERITED = {
    "ruby": "clone display dup fail freeze hash inspect itself load method methods name select send sprintf tap to_s",
    "rust": "default fmt cmp partial_cmp eq hash to_string to_owned try_into try_from",
}
"""Methods that any class in the language may have without declaring a base."""
_ALL_NAMES = _METHODS.union(" ".join((*_FUNCTIONS.values(), _CONVENTIONAL)).split())


def is_builtin(name: str, family: str) -> bool:
    return name in _FUNCTIONS.get(family, "").split()


def is_inherited(name: str, family: str) -> bool:
    return name in _INHERITED.get(family, "").split()


def is_builtin_method(name: str) -> bool:
    return name in _METHODS


def is_standard_name(name: str) -> bool:
    """Return whether the name is a built-in function, method or type, or a convention, in any language."""
    return name in _ALL_NAMES or (name.startswith("__") and name.endswith("__"))
