"""Decides whether a class may have methods that are not defined in the project."""

import re

from driftctl.drift.heuristics.removed_function import family_of
from driftctl.drift.history import History
from driftctl.model.source import Source
from driftctl.system.paths import folder_of

_DYNAMIC_METHODS = re.compile(
    r"__getattr__|setattr\(|method_missing|define_method|class_eval|__call\b|__callStatic|\blombok\b|\bpartial class\b"
    r"|Object\.assign\((?:this|\w+\.proto)"
)
_RUBY_MIXIN = re.compile(r"^\s*(?:include|extend|prepend|delegate|def_delegators?)\b", re.MULTILINE)
_RUBY_CORE = ("Array", "Class", "File", "Hash", "Integer", "Module", "Numeric", "Object", "String", "Symbol", "Time")
_GO_EMBEDDED = re.compile(r"^\s*\*?[\w.]+(?:\[[^\]\n]*\])?\s*(?:`.*|//.*)?$", re.MULTILINE)
_PLAIN_TRAITS = frozenset(
    {"Clone", "Copy", "Debug", "Default", "Display", "Drop", "Eq", "From", "Hash", "Ord", "PartialEq", "PartialOrd"}
    | {"Serialize", "Deserialize"}
)


def is_dynamic_class(source: Source) -> bool:
    return bool(_DYNAMIC_METHODS.search(source.text))


def may_inherit(name: str, source: Source | None, history: History) -> bool:
    """Whether a base, trait, mixin or code generator may supply methods to the named class. True when in doubt."""
    if not source or "Mixin" in name or is_dynamic_class(source):
        return True
    owner, text = re.escape(name), source.text
    match source.language:
        case "swift" | "lua":
            return True
        case "go":
            nearby = (it for it in history.files_containing_name(name) if folder_of(it.path) == folder_of(source.path))
            struct = re.compile(rf"^type {owner}(?:\[.*\])? struct ?\{{(\}}|[^\n]*\n.*?^\}})", re.MULTILINE | re.DOTALL)
            fields = [found[1] for it in nearby if (found := struct.search(it.text))]
            return not fields or any(map(_GO_EMBEDDED.search, fields))
        case "rust":
            text = "\n".join(it.text for it in history.files_containing_name(name) if it.language == "rust")
            traits = re.findall(rf"(\w+)(?:<[^\n]*>)? for {owner}\b", text)
            above = re.findall(rf"((?:^[ \t]*(?:#\[|//).*\n)*)^.*\b(?:struct|enum) {owner}\b", text, re.MULTILINE)
            traits += re.findall(r"\w+", " ".join(re.findall(r"derive\(([^)]*)", "".join(above))))
            return not above or not _PLAIN_TRAITS.issuperset(traits)
        case "ruby":
            opening = re.compile(rf"^\s*class (?:\w+::)*{owner}\b(.*)", re.MULTILINE)
            files = history.files_containing_name(name)
            bodies = [(rest, it.text) for it in files for rest in opening.findall(it.text)]
            return not bodies or name in _RUBY_CORE or any("<" in rest or _RUBY_MIXIN.search(it) for rest, it in bodies)
        case "python":
            rest = r"(?: ?\((?:object)?\))?:[ \t]*(?:#.*)?\r?$"
        case _:
            rest = r"(?:<[\w, ]*>)?(?:\s*\([^()]*\))?\s*\{(?!\s*use\b)"
    found = re.search(rf"^(.*\n)?(.*)\b(?:class|object|struct|namespace) {owner}{rest}", text, re.MULTILINE)
    if not found or re.search(r"\b(?:data|case|enum|record)\b", found[2]):
        return True
    # On the JVM an annotation can generate methods.
    return family_of(source.language) == "jvm" and "@" in (found[1] or "").lstrip()[:1] + found[2]
