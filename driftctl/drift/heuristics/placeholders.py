"""Recognizes what is written in place of code: a comment such as "rest unchanged", or the body of a stub."""

import re
from enum import IntEnum

from driftctl.model.changes import FileChange
from driftctl.model.source import Function, Source
from driftctl.text.path_kinds import is_documentation

_MAX_LINE_LENGTH = 240
_MAX_WORDS, _SHORT = 24, 6
_COMMENT = re.compile(r"""(?:^|(?<=[\s{(\[>]))(?:/\*+|//+|\{?\#+(?![\w!\[{])|<!--|--(?=\s)|^(?:\*|;+|%+|"{3}))(.*)""")
_COMMENT_END = re.compile(r'\*/|-->|\#\}|"{3}')
_BRACKETED = re.compile(r"(?:\.{3}|…).*|[\[(].*[\])]")
_BARE_PLACEHOLDER = re.compile(
    r"(?:\.{3}|…)(?:$|\s+\(?\w+ \w|\s*\[(?:truncated|omitted|snip)\]$)|[\[(]\w+ \w+ [\w ]*(?:\.{3}|…)[\])]$"
)
"""What cannot be code, as `...spread` can."""
_ELLIPSIS = ("...", "…", ". . .", "⋮")

_CODE = (
    r"(?:code|file|module|class(?:es)?|functions?|methods?|implementations?|impl|logic|body|contents?|components?"
    r"|tests?|cases?|imports?|fields?|propert(?:y|ies)|routes?|handlers?|helpers?|definitions?|lines"
    r"|sections?|parts?|styles?|config\w*|script|document|entries|members|endpoints|stuff|everything)"
)
_EXISTING = r"(?:rest|remainder|remaining|existing|previous|prior|original|other|old|earlier|same|current|more)"
_KEPT = (
    r"(?:un(?:changed|modified|touched|altered)|not? (?:\w+ )?(?:changes?|changed|modifi\w+|shown|repeated)"
    r"|(?:remains?|stays?|are|is|kept|exactly) (?:\w+ )?(?:same|identical|intact)|same as"
    r"|as[ -](?:is|before|above|it was|they (?:are|were)|previously|in the original)"
    r"|omit(?:ted|ting)|elided|truncated|abbreviated|left out|snip(?:ped)?"
    r"|go(?:es)? here|continues? (?:here|below)|(?:code|file) continues|preserved|retained)"
)
_SAYS_KEPT = re.compile(rf"\b{_KEPT}\b")
_SAYS_CODE = re.compile(rf"\b(?:{_CODE}|{_EXISTING})\b")
_SAYS_EXISTING_CODE = re.compile(
    rf"\b{_EXISTING}\b(?: \S+){{0,4}}? {_CODE}\b|\b(?:keep|the) (?:existing|rest)\b|^rest of"
)
_SAYS_SHORTENED = re.compile(
    r"\bfor brevity|\bto save space|\band so (?:on|forth)"
    r"|省略|(?:保持|代码)不变|其[余他]代码|変更なし|既存の|생략"
    r"|без изменений|unverändert|bleibt gleich|inchangé|sin cambios|inalterad|permanecen? igual|resto d\w+ código"
)
_SAYS_UNFINISHED = re.compile(
    r"\b(?:todo|fixme|tbd)\W*(?:\(\w+\)\W*)?(?:$|(?:re-?)?(?:impl|add|write)"
    r"|restore|fill|port|copy|move|migrate|finish|complete)"
    r"|\b(?:placeholder|stub(?:bed)?|not (?:yet )?implemented|to be implemented|implement (?:this|me|later))\b"
    r"|\b(?:real|actual|full) (?:\w+ )?(?:implementation|logic|code)|\b(?:code|logic|implementation) here\b"
)
_SAYS_REST_OF_DOCUMENT = re.compile(r"\b(?:rest|remainder) of\b|\b(?:content|sections?|document|readme)\b")

_NOT_IMPLEMENTED = re.compile(
    r"(?:return )?(?:(?:raise|throw(?: new)?) (?:\\ )?\w*(?:NotImplemented|Unimplemented)\w*|(?:todo|unimplemented) !"
    r"|TODO|\.\.\.|\? \? \?)(?: [(,] ?(?P<reason>.*))?"
    r'|(?:raise|throw|panic|fatalError|error|return)\b[^"`]*["`]'
    r"(?P<message>(?i:[^\"`]*(?:not (?:yet )?implemented|unimplemented|implement me|todo|stub)[^\"`]*))[\"`][ )]*"
)
_DELIBERATE = re.compile(
    r"(?i)subclass|overrid|abstract|must|should|no longer|support|deprecated|instead|\buse\b|no-?op|nothing"
)
_CONSTANT = r"(?:None|null|nil|undefined|nullptr|[Tt]rue|[Ff]alse|-? ?\d[\w.]*|\"\"|\[ \]|\{ \}|Ok \( \( \) \))"
_RETURNS_CONSTANT = re.compile(
    rf"(?:return ?)?(?:{_CONSTANT}(?: , {_CONSTANT})*(?: as \w+)?|Promise \. resolve \( (?:{_CONSTANT} )?\))?"
)
_MAX_STUB_TOKENS = 16
_ABSTRACT = re.compile(r"(?i)abstract|overload")


class Wording(IntEnum):
    """How clearly a comment says that it stands for code."""

    ORDINARY = 0
    POSSIBLE = 1
    """It could also be a heading or a remark: "Other helpers", "TODO: implement"."""
    LIKELY = 2
    """It speaks of existing code that is unchanged, which a remark on new code seldom does."""
    CLEAR = 3


def wording_of(source: Source, number: int) -> Wording:
    """Judge the comment on a line."""
    line = source.lines[number].strip()
    if not line or len(line) > _MAX_LINE_LENGTH:
        return Wording.ORDINARY
    if is_documentation(source.path):  # Its code samples are abridged on purpose, and `#` starts a heading.
        is_aside = line.startswith("<!--") or _BRACKETED.fullmatch(line.strip("*_"))
        is_clear = is_aside and _SAYS_REST_OF_DOCUMENT.search(line.lower()) and _judge(line) >= Wording.LIKELY
        return Wording.CLEAR if is_clear else Wording.ORDINARY
    if line == "..." and any(it.body == ("...",) for it in source.outline.functions_at(number)):
        return Wording.ORDINARY  # It is a stub or an abstract method.
    if not (comment := _COMMENT.search(line)):
        is_bare = _BARE_PLACEHOLDER.match(line) if source.language else _BRACKETED.fullmatch(line)
        is_in_comment = number > 0 and source.lines[number - 1].strip() in ("/*", "{/*", "<!--")
        return _judge(line) if is_bare or is_in_comment else Wording.ORDINARY
    code = line[: comment.start()].rstrip()
    if code and not code.endswith(("{", "[", "(", ":", ">", "pass", "...")):
        return Wording.ORDINARY  # It is a remark on the code before it.
    return _judge(_COMMENT_END.split(comment[1])[0])


def removes_placeholder(file: FileChange) -> bool:
    return any(wording_of(file.before, line) >= Wording.LIKELY for line in file.removed) if file.before else False


def _judge(comment: str) -> Wording:
    text = comment.lower().strip(" \t()[]<>{}*-=_")
    words = len(text.split())
    if words > _MAX_WORDS:
        return Wording.ORDINARY
    opens, closes = text.startswith(_ELLIPSIS), text.endswith(_ELLIPSIS)
    kept, code, existing = (it.search(text) for it in (_SAYS_KEPT, _SAYS_CODE, _SAYS_EXISTING_CODE))
    if (opens and closes) or ((opens or closes) and (kept or existing)) or (opens and code):
        return Wording.CLEAR
    if (kept and existing) or _SAYS_SHORTENED.search(text):
        return Wording.CLEAR if opens or closes else Wording.LIKELY
    is_brief = words <= 2 * _SHORT and (existing or (kept and (code or words <= _SHORT)) or (closes and code))
    return Wording.POSSIBLE if opens or is_brief or _SAYS_UNFINISHED.search(text) else Wording.ORDINARY


def is_stub(function: Function, source: Source) -> bool:
    """Whether the body does nothing, and the function is neither abstract nor explained as doing nothing."""
    if len(function.body) > _MAX_STUB_TOKENS or function.broken or source.path.endswith((".pyi", ".d.ts")):
        return False
    if _ABSTRACT.search(" ".join(function.header).partition(function.name)[0]):
        return False
    tokens = function.body[1:-1] if function.body[:1] == ("{",) else function.body
    body = " ".join(it for it in tokens if it != ";").removeprefix("= ")
    if found := _NOT_IMPLEMENTED.fullmatch(body):
        return not _DELIBERATE.search(found["reason"] or found["message"] or "")
    if body != "pass" and not _RETURNS_CONSTANT.fullmatch(body):
        return False
    remarks = [it for n in function.lines if (it := _COMMENT.search(source.lines[n].strip()[:_MAX_LINE_LENGTH]))]
    if any(_judge(_COMMENT_END.split(it[1])[0]) for it in remarks):
        return True
    is_explained = any(_DELIBERATE.search(it[1]) or not it[0].startswith('"') for it in remarks)
    if source.language == "python":
        return not is_explained and body in ("", "pass")
    return not is_explained and function.body == ("{", "}") and not _is_constructor(function)


def _is_constructor(function: Function) -> bool:
    """An empty one may still do its work in its parameters or initializers."""
    return function.name.lstrip("~_") in ("constructor", "construct", "init", function.container.rpartition(".")[2])
