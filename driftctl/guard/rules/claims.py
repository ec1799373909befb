"""Finding what an agent says that it did: in the first person, outside code and quotations, and not negated."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_CODE_ENDS = ("{", "}", ";", "(", "[", "\\", "},", "],", "),", '",')


def prose_lines(text: str) -> Iterator[str]:
    """Yield the lines that are not code, tables, horizontal rules or block quotes."""
    fence = ""
    for raw in text.splitlines():
        line = raw.strip()
        if fence:
            fence = "" if line.startswith(fence) and not line.strip(fence[0]) else fence
        elif line.startswith(("```", "~~~")) and line[:3] not in line.lstrip(line[0]):
            fence = line[: len(line) - len(line.lstrip(line[0]))]
        elif any(map(str.isalpha, line)) and not _is_code_or_quote(raw, line):
            yield line


def _is_code_or_quote(raw: str, line: str) -> bool:
    is_item = line.startswith(("- ", "* ")) or line[0].isdigit()
    is_indented = raw.startswith(("    ", "\t")) and not is_item
    return is_indented or line.startswith(("|", ">", "│")) or line.count(" | ") > 1 or line.endswith(_CODE_ENDS)


_MAX_TEXT = 100_000
_CHANGING = (
    "created|added|wrote|written|rewrote|rewritten|generated|implemented|changed|updated|modified|edited|patched"
    "|refactored|fixed|corrected|replaced|removed|deleted|renamed|made"
)
_VERB = rf"(?P<verb>{_CHANGING}|committed|pushed|merged|deployed|published|tested|(?:re-?)?(?:ran|run))\b"
_ADVERBS = r"(?:(?:just|also|now|then|already|first|since|successfully|finally|gone ahead and|went ahead and) ){0,3}"
_FIRST = re.compile(rf"(?<![\w/.-])(?P<subject>I(?:['’]ve| have)?) {_ADVERBS}{_VERB}")
_FURTHER = re.compile(rf"(?:,| and|, and) {_ADVERBS}{_VERB}")
_REGULAR_STEMS = "creat|add|implement|chang|updat|edit|patch|refactor|fix|replac|remov|delet|renam"
_IRREGULAR_PAST = {"writ": "wrote", "rewrit": "rewrote", "modify": "modified", "mak": "made", "apply": "made"}
_STEM = rf"(?P<stem>{_REGULAR_STEMS}|{'|'.join(_IRREGULAR_PAST)})"
_IN_PROGRESS = re.compile(
    # A sentence that starts with "Adding" is more often about what that would do.
    r"(?i)(?:\bI(?:['’]m| am) (?:(?:now|still|currently|also|just) )*|^(?:now|still|currently),? (?=\w+ \S)"
    rf"|^(?=\w+ (?:\S+ ){{0,3}}(?:\S+\.\w+`?|now)(?: now)?[.:…]*$)){_STEM}ing\b"
)
_UP_NEXT = re.compile(rf"(?i)(?:\blet me|\bnow,? I(?:['’]ll| will)|\bI(?:['’]ll| will) now|^now) {_ADVERBS}{_STEM}e?\b")
# What follows these is supposed, asked or referred back to, rather than claimed.
_SUPPOSED = re.compile(
    r"(?i)\b(?:if|unless|whether|once|until|when|before|suppose|supposing|assuming|assume|imagine|say|said|claimed"
    r"|thought|think|wish|should|could|would|can|shall|may|have|had|maybe|perhaps|not that"
    r"|now that|which|since|because)(?: that)? $"
)
_DENIED = re.compile(r"(?i) (?:no|nothing|none|neither|zero)\b(?![-_.]\w)")
_OBJECT_NEEDED = {
    "made": re.compile(r"(?: \S+){0,3}? (?:changes?|edits?|fix(?:es)?|updates?|commit|file|branch)\b| `?\S+\.\w"),
    "ran": re.compile(r"(?: \S+){0,3}? `?(?:tests?|suite|pytest|build)\b"),
}
_QUOTED = re.compile(r"""(`+)[^`]*\1|"[^"]*"|“[^”]{0,1000}”|(?<!\w)['‘](?:[^'‘’]|['’](?=\w)){1,1000}?['’](?!\w)""")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)")
_NO_FILE = re.compile(
    r"(?i)(?: \S+){0,3}? (?:PRs?|pull requests?|tickets?|branch(?:es)?|commits?|tags?|releases?|plan|tasks?"
    r"|todos?|worktrees?|mind|approach|summary|review|above|below|earlier|previously)\b"
)
_AMBIGUOUS_VERBS = "added|wrote|written|rewrote|rewritten|generated|corrected|removed|replaced"
"""An agent also says these of its own answers, so they claim a file change only if the sentence mentions code."""
_CODE = re.compile(
    r"(?i)\w\.[a-z]{1,4}\b|\b(?:code|file|test|function|method|class|module|script|import|handler|handling|validation"
    r"|support|check|endpoint|config|migration|feature|fix|logic|client|server|parser|helper|loop|flag|field|cache"
    r"|component|route|query|schema|dependency|parameter|logging)(?:e?s)?\b"
)


class Claim(NamedTuple):
    verb: str
    rest: str
    """What follows the verb in its sentence. A quoted name is in backticks."""
    sentence: str

    @property
    def changes_files(self) -> bool:
        if self.verb not in _CHANGING.split("|") or _NO_FILE.match(self.rest):
            return False
        if self.verb in ("created", "updated") and re.match(r"(?: \S+){0,3}? issues?\b", self.rest):
            return False
        return self.verb not in _AMBIGUOUS_VERBS.split("|") or bool(_CODE.search(self.rest))


def claims_in(text: str) -> Iterator[Claim]:
    for sentence in _sentences(line for line in prose_lines(text[:_MAX_TEXT]) if "I" in line):
        yield from _sentence_claims(sentence)


def changes_in_progress(text: str) -> Iterator[Claim]:
    """Yield what the agent says that it is doing, as the claims that those would be once done."""
    return _future_claims(text, _IN_PROGRESS)


def changes_up_next(text: str) -> Iterator[Claim]:
    return _future_claims(text, _UP_NEXT)


def _future_claims(text: str, pattern: re.Pattern[str]) -> Iterator[Claim]:
    for sentence in _sentences(prose_lines(text[:_MAX_TEXT])):
        if (found := pattern.search(sentence)) and not _SUPPOSED.search(sentence, 0, found.start()):
            verb = _IRREGULAR_PAST.get(stem := found["stem"].lower(), f"{stem}ed")
            if _has_object(verb, rest := sentence[found.end() :]):
                yield Claim(verb, rest, sentence)


def _has_object(verb: str, rest: str) -> bool:
    return not _DENIED.match(rest) and (verb not in _OBJECT_NEEDED or bool(_OBJECT_NEEDED[verb].match(rest)))


def _sentences(lines: Iterable[str]) -> Iterator[str]:
    """Yield the sentences that are not questions."""
    for line in lines:
        own = _QUOTED.sub(_as_name, _LINK.sub(r"\1", line)).replace("**", "")
        yield from (it[:1000] for it in re.split(r"(?<=[.!?])\s+", own) if not it.endswith("?"))


def _as_name(quoted: re.Match[str]) -> str:
    """Keep a single quoted word, which may be the object of a claim. Drop a longer quotation."""
    inner = quoted[0].strip("`\"“”'‘’")
    return f"`{inner}`" if len(inner.split()) == 1 else "`…`"


def _sentence_claims(sentence: str) -> Iterator[Claim]:
    starts = list(_FIRST.finditer(sentence))
    for start, end in zip(starts, [*(it.start() for it in starts[1:]), len(sentence)], strict=False):
        if _SUPPOSED.search(sentence, max(0, start.start() - 20), start.start()):
            continue
        if start["verb"].endswith("run") and start["subject"] == "I":  # The present tense.
            continue
        for found in (start, *_FURTHER.finditer(sentence, start.end(), end)):
            verb, rest = "ran" if found["verb"].endswith(("ran", "run")) else found["verb"], sentence[found.end() :]
            if _has_object(verb, rest):
                yield Claim(verb, rest, sentence)
