"""Finds where the markup of a component uses a name from its script."""

import re

from driftctl.source.components import blank, find_scripts
from driftctl.system.paths import encode

_INERT = re.compile(rb"<!--.*?-->|<(style|script)\b.*?</\1|<(\w+)[^<>]*\b(?:v-pre|is:raw)\b.*?</\2", re.DOTALL)
_UNKNOWN_PROPS = re.compile(rb"defineProps(?:<\s*\w|\(\s*\w)|\b(?:mixins|extends)\s*:")

# NAME stands for the name. A use is a call in an expression, or the whole value of an attribute.
_CALL = rb"""(?<![\w$.'-])(NAME)\("""
_VUE_USE = rb"""\{\{[^{}]*?%s|\s(?:[@:]|v-)[^\s=]*="(?:[^"]*?%s|(NAME)")""" % (_CALL, _CALL)
_USE = rb"""\{[^{}<]*?%s|=\{(NAME)\}|\s(?:use|transition|in|out|animate):(NAME)(?![\w$])""" % _CALL
_BINDING = (
    rb"""(?:(?:v-slot|slot-scope|\s#)[^\s=]*="[^"]*|v-for="(?:(?! in | of )[^"])*|\blet:(?:\w+=\{[^}]*)?"""
    rb"""|\{[#:](?:each\b.*\bas|await\b.*\b(?:then|catch)|then|catch|snippet)\b.*|\b(?:const|let|function)\b[^=\n]*)"""
    rb"""\bNAME\b|\bNAME\b[\w\s,:{}\[\]]*\)?\s*=>"""
)


def markup_uses(path: str, raw: bytes, name: str) -> list[int]:
    """Return the lines, counted from 1. There are none if the script mentions the name, or the markup may bind it."""
    scripts, word = find_scripts(path, raw), re.escape(encode(name))
    code = b"\n".join(raw[it.span.start : it.span.stop] for it in scripts)
    is_vue = path.lower().endswith(".vue")
    if is_vue and (not any(b"setup" in it.scope for it in scripts) or _UNKNOWN_PROPS.search(code)):
        return []  # The template gets its names from the component's options or properties.
    markup = _INERT.sub(lambda it: blank(it[0]), raw)
    if re.search(rb"(?<![\w$])%s(?![\w$])" % word, code) or re.search(_BINDING.replace(b"NAME", word), markup):
        return []
    uses = re.finditer((_VUE_USE if is_vue else _USE).replace(b"NAME", word), markup)
    return [markup.count(b"\n", 0, it.end()) + 1 for it in uses]
