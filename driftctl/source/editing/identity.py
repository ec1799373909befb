"""What tells functions of one name apart, and which of today's functions is a version of an old one.

Functions with different roles, such as a trait, a receiver or being a setter, are never the same. Overloads, and
functions under different conditions such as `#if`, are the same only if the old one was never removed and their bodies
share enough words. Any other decorator or modifier makes no difference.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from tree_sitter import Node

from driftctl.model.source import Function
from driftctl.source.editing.syntax_members import SyntaxTree, ancestors, contains
from driftctl.source.editing.whitespace import line_start
from driftctl.source.function_similarity import CLOSE, is_later_version, shared_words
from driftctl.system.paths import decode

_SCRIPT, _MEMBERS = "javascript typescript tsx", "method_definition|(public_)?field_definition"
_DISPATCH = r"@ (?:\w+ \. )*(?:register|dispatch|multimethod)\b"
_TRAIT = r"\bimpl (?:<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*> )?(?::: )?((?:\w+ :: )*)(.*?) for (?!<)"
_BRANCHES = r"preproc_(if|el)\w*|(if|elif|else|else_?if|try|except|case)_(statement|clause|item)|if|unless|els(e|if)"

# Each rule is the languages, the types of the function's node or of one around it, and a pattern for that node's
# heading. The heading is its tokens up to the body, attributes included, with spaces between them.
_ROLES = (
    ("python", "function_definition", r"@ \w+ \. (setter|deleter|expression) |@ (?:\w+ \. )?(overload) "),
    ("python", "function_definition", r"@ (\w+) \. register\b.* def \1 "),
    (_SCRIPT, _MEMBERS, r"(?<!\S)(static|set) (?![(=:<,)])"),
    ("rust", "impl_item", _TRAIT.replace("((?:", "(?:(?:") + "(&)?"),
    ("kotlin", "function_declaration", r"\bfun (?:<.*?> )?([^(]*?) \. [^.(]+ \("),
    ("kotlin scala ruby", "companion_object|object_definition|singleton_(method|class)", "^"),
    ("scala", "extension_definition", r": (.*?) \)"),
    ("swift", "(function|property)_declaration", r"\b(?:static|class)() (?=.*\b(?:func|var) )"),
    ("csharp", "method_declaration", r"^(?:\[ .*? \] )*+.*?(\w+(?: <[^()]*>)?) \. \w+ (?:<[^()]*> )?\("),
    ("csharp", "method_declaration", r"\( this (\w+)"),
    ("csharp", "constructor_declaration", r"\bstatic "),
)
_VARIANTS = (
    ("python", "function_definition", rf"(?:@ (?:\w+ \. )?overload|{_DISPATCH}(?=.*:.*\))).* def \w+ (.*)"),
    (_SCRIPT, "assignment_expression", r"^[^=]*?\b(prototype|exports|this) \."),
    ("cpp", "function_definition", r"\)((?: (?:const|volatile|&&?))+)"),
    ("cpp", "function_definition|(class|struct)_specifier", r"template < > (.*)"),
    ("csharp", r"(method|class|struct|interface)_declaration", r"\w (<[^()<>]*>)(?= \(| :| where|$)"),
    ("swift", "function_declaration", r"\bfunc\b|\basync\b|-> .*"),
)
_CONDITIONS = (
    ("", _BRANCHES, "(.*)"),
    ("python", "function_definition", rf"({_DISPATCH}.*?) (?=@|def |async )"),
    ("rust", r"\w+_item", r"# \[ cfg \((.*?)\) \]"),
    ("rust", "foreign_mod_item", r"^(?!extern\b)(.*)"),  # A `cfg_` macro, or one of its branches.
    ("elixir", "call", r"^defimpl .*? for : (.*?)(?: do\b|$)"),
    ("rust", "impl_item", _TRAIT.replace("(.*?)", ".*?")),
    ("rust", "impl_item", r"\w (?<!impl )(<[^:]*>)(?: where .*)?$"),
    ("swift", r"(class|function)_declaration", r"\bwhere (.*)"),
)
_NEGATIONS = frozenset({"not", "!", "else", "elif", "elsif", "elseif", "except"})
_ANONYMOUS = re.compile(
    "object|table_constructor|object_creation_expression|object_literal|instance_expression|given_definition"
    "|arrow_function|function_expression|func_literal|lambda_literal|do_block"
)
_REPEATABLE = {("go", "init"), ("go", "_"), ("python", "_")}
_DEFAULTS_AND_MODIFIERS = re.compile(r" = [^,)]*(?= [,)])|\b(?:final|va[lr]) |@ \w+ (?:\( .*? \) )?|(?<=\( )void ")
_PARAMETER_NAMES = {
    "kotlin": r"\w+ :",
    "scala": r"\w+ :",
    "swift": r"(?<=\w )\w+ : |: ",
    "elixir": r"(?<![:.] )\b(?!true|false|nil)[a-z_]\w* (?=[,)}\]|])",
}
_NAME_AFTER_TYPE = r"(?<=[\w>\]*&.?] )\w+ (?=[,)]|\[ \] [,)])"


@dataclass(frozen=True)
class Identity:
    role: frozenset[object]
    """Trait, receiver, setter, static and the like. Functions that differ in these are never the same."""
    variant: frozenset[object]
    """Parameter types and the like. A difference is either an edit or another overload."""
    conditions: Mapping[object, frozenset[str]]
    """The words of each kind of condition under which it is defined, such as `#[cfg]` or `if`."""

    def overlaps(self, other: "Identity") -> bool:
        """Return whether each condition is the other's, or is only wider or narrower."""
        pairs = ((words, other.conditions[key]) for key, words in self.conditions.items() if key in other.conditions)
        return all((ours <= theirs or theirs <= ours) and not (ours ^ theirs) & _NEGATIONS for ours, theirs in pairs)

    def clashes(self, other: "Identity") -> bool:
        """Return whether two functions of one name cannot stand beside each other."""
        return (self.role, self.variant) == (other.role, other.variant) and self.overlaps(other)


def scope_identity(tree: SyntaxTree, node: Node) -> Identity:
    """Return what a node and those around it contribute to the identity of a function."""
    variant: set[object] = {found for _, found in _matches(_VARIANTS, tree, node)}
    for scope in (it for it in ancestors(node) if _ANONYMOUS.fullmatch(it.type)):
        if not ((owner := tree.owner(scope)) and contains(tree.member(scope), owner.node)):
            variant.add(tree.tokens(line_start(tree.raw, scope.start_byte), scope.start_byte) + tree.heading(scope))
    conditions: dict[object, frozenset[str]] = defaultdict(frozenset)
    for rule, found in _matches(_CONDITIONS, tree, node):
        conditions[rule] |= frozenset(" ".join(found).split())
    if tree.version.language in ("swift", "csharp"):  # Their grammars have no node for a conditional block.
        last = re.findall(r"(?m)^\s*#((?:if|else|endif).*)", "#endif\n" + decode(tree.raw[: node.start_byte]))[-1]
        conditions["#if"] = frozenset(() if last.startswith("endif") else re.findall(r"\w+|!", last))
    if script := tree.script_at(node.start_byte):
        variant.update(script.scope)
    role = frozenset(found for _, found in _matches(_ROLES, tree, node))
    return Identity(role, frozenset(variant), {key: words for key, words in conditions.items() if words})


def identity_of(tree: SyntaxTree, function: Function) -> Identity:
    identity, language = scope_identity(tree, tree.node(function)), tree.version.grammar
    assert language
    if language.overloads:
        parameters = _DEFAULTS_AND_MODIFIERS.sub("", " ".join(function.parameters))
        types = re.sub(_PARAMETER_NAMES.get(language.name, _NAME_AFTER_TYPE), "", parameters)
        return replace(identity, variant=identity.variant | {types})
    if (language.name, function.qualified) in _REPEATABLE and not identity.variant and not identity.conditions:
        return replace(identity, variant=frozenset({function.digest}))
    return identity


def clashing(tree: SyntaxTree, function: Function) -> list[Function]:
    """Return the other functions of a file that cannot stand beside this one."""
    own, others = identity_of(tree, function), _namesakes(tree, function.container, function.name)
    return [it for it in others if it is not function and own.clashes(identity_of(tree, it))]


def counterpart(
    old: SyntaxTree, function: Function, current: SyntaxTree, successor: Function | None
) -> Function | None:
    """Return the function to replace: one that takes its name, or else its successor, given enough evidence."""
    own = identity_of(old, function)
    if successor and not (_has_same_kind(function, successor) and is_later_version(function, successor)):
        successor = None
    containers = dict.fromkeys((function.container, (successor or function).container))
    pairings = [_pair_namesakes(old, function, current, container) for container in containers]
    for pairs in pairings:
        if (found := pairs.get(function)) and own.clashes(identity_of(current, found)):
            return found
    if not successor or any(now is successor and was is not function for it in pairings for was, now in it.items()):
        return None
    theirs = identity_of(current, successor)
    is_same = theirs.role == own.role and (own.overlaps(theirs) or shared_words(function, successor) >= CLOSE)
    return successor if is_same else None


def _has_same_kind(old: Function, new: Function) -> bool:
    """A method's text makes no sense as a plain or an inner function, nor the other way round."""
    return (bool(old.container), old.nested) == (bool(new.container), new.nested)


def _pair_namesakes(old: SyntaxTree, function: Function, new: SyntaxTree, container: str) -> dict[Function, Function]:
    """Pair the old functions of this name with today's, the likeliest pair first."""
    olds = {it: identity_of(old, it) for it in _namesakes(old, function.container, function.name)}
    news = {it: identity_of(new, it) for it in _namesakes(new, container, function.name)}

    def likelihood(pair: tuple[Function, Function]) -> tuple[float, ...]:
        was, now = pair
        place = now.start_byte if len(olds) == 1 else 0  # Of two equal definitions, the last one takes effect.
        return olds[was] == news[now], olds[was].clashes(news[now]), shared_words(was, now), place

    pairs: dict[Function, Function] = {}
    for was, now in sorted(product(olds, news), key=likelihood, reverse=True):
        if olds[was].role == news[now].role and was not in pairs and now not in pairs.values():
            pairs[was] = now
    return pairs


def _namesakes(tree: SyntaxTree, container: str, name: str) -> list[Function]:
    return [it for it in tree.version.outline.functions if (it.container, it.name) == (container, name)]


def _matches(
    rules: tuple[tuple[str, str, str], ...], tree: SyntaxTree, node: Node
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each pattern that matches, with its groups. Lifetimes are left out."""
    for (languages, types, pattern), it in product(rules, ancestors(node)):
        if (not languages or tree.version.language in languages.split()) and re.fullmatch(types, it.type):
            for found in re.finditer(pattern, re.sub(r"< ' \w+ > |' \w+ (?:, )?", "", tree.heading(it) + " ").strip()):
                yield pattern, found.groups("") or (found[0],)
