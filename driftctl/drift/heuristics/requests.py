"""Reads from a prompt whether the user asked for work to be removed, put back or copied. It knows only English."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, cached_property
from pathlib import PurePosixPath

from driftctl.text.words import content_words

_UNDO = (
    r"revert(?:ing)?|undo(?:ing)?|restor(?:e|ing)|rollback|back out|(?:go(?:ing)?|roll(?:ing)?) back"
    r"|(?:put|change|switch|set|turn|roll|bring|get|add)(?=(?: \S+){0,5} back\b)"
)


class Action(Enum):
    """What a prompt can ask for. Each value holds the verbs that come before the thing, and the phrases after it."""

    DISCARD = (
        rf"{_UNDO}|remov(?:e|ing)|delet(?:e|ing)|drop(?:ping)?|discard(?:ing)?|rm|get(?:ting)? rid of|scrap|ditch|wipe"
        r"|erase|strip|prune|purge|eliminate|disable|skip|reset|stash|clean ?up|git (?:checkout|clean)"
        r"|start(?= over| again| from scratch)"
        r"|(?:take|rip|throw|cut|comment|clean|clear)(?=(?: \S+){0,4} (?:out|away|up)\b)|changed my mind|never ?mind"
        r"|(?:don'?t|do not|no longer) (?:need|want)(?! (?:you )?to\b)|no need for",
        r"(?:be|get|needs?) (?:removed|deleted|dropped|reverted|undone|discarded|gone)"
        r"|(?:can|should|must) go(?: now| too| away)?\W*$"
        r"|(?:is|are|seems?|looks?)(?: now| also| all)? (?:unused|unreachable|obsolete|unnecessary|dead code)"
        r"|(?:not|no longer|isn't|aren't) (?:needed|used|necessary)",
    )
    REPLACE = (
        r"replac(?:e|ing)|rewrit(?:e|ing)|renam(?:e|ing)|mov(?:e|ing)|merge|consolidate|inline|convert|split|redo",
        r"be (?:replaced|rewritten|renamed|moved|merged)",
    )
    COPY = (
        r"copy|duplicate|(?:make|create) (?:\w+ )?(?:cop(?:y|ies)|duplicate)",
        "be (?:copied|duplicated)",
    )
    RETURN = (rf"{_UNDO}|re-?add|recreate|reinstate|reintroduce|redo|re-?apply|recover|changed my mind", "be restored")


_NAMED_SHARE = 0.5
"""How many of a phrase's words the subject must have."""
_LONG_PROMPT = 1500
"""A longer prompt shares some word with any code, so all of a phrase must be in a path or a function's name."""
_EDGE_SENTENCES = 3
_CODE_BLOCK = re.compile(r"(?ms)^ *```.*?(?:^ *```|\Z)")
_SENTENCE_END = re.compile(r"[.!?;]\s+|\n")
_CLAUSE_END = re.compile(
    r"[?!]| - |[,(]? ?\b(?:but|because|since|so (?:that|we|it|you|i|the)|then|if|when|as|instead|while|which"
    r"|except|keep)\b"
)
_ITEM_END = re.compile(r",|\b(?:and|or)\b")
_NOUN_PHRASE = re.compile(r" ?(?:(?:the|its|their|all|any|both) |\S+ ?$)")
_BEFORE_VERB = re.compile(
    r"(?i)(?:^|[^\w\s] ?|\b(?:please|pls|and|or|but|so|then|now|just|also|first|maybe|\w+ly|i|you|we|me|us|to"
    r"|let'?s|can|could|should|must|will|'ll|'d|'ve|have|do|try|run|consider|about|by|yes|yeah|no|ok|okay) )$"
)
"""After any other word it is a noun, as in "add a password reset"."""
_PLACE = re.compile(r"\b(?:from|in|inside|under|on|to|of|for|with|into|that|you|we)\b")
_NEGATION = re.compile(
    r"(?:\b(?:not|never(?:, ever)?|dont|without|avoid|stop|no need to|instead of|rather than"
    r"|why (?:did|would|do|have) you|did you)|n't)(?: (?!forget\b|just\b)[\w']+){0,4} $"
)
_AGREEMENT = re.compile(
    r"\W*(?:y|ye[sp]|yeah|yup|ok(?:ay)?|sure|agreed?|right|lgtm|sounds good|go (?:ahead|on|for it)|proceed|continue"
    r"|(?:please |let'?s )?do (?:it|so|that|both|this)|please do|(?:(?:let's )?(?:go with|do) )?(?:option )?\d)\b"
)
_PATH = re.compile(r"[\w@.-]*\w(?:/[\w@./-]*+(?![<{$])|\.[a-z]\w{0,4}\b)")
_EVERYTHING = re.compile(
    r"\b(?:everything|untracked|uncommitted|unstaged|(?:all|local) (?:\w+ )?(?:changes|edits|work)|it all)\b|--hard"
    r"|^ (?:over|again|from scratch|all(?: of)?(?: that| this| it)?)\W*$"
)
_EXCEPTION = re.compile(r"\b(?:except|keep(?:ing)?|but not|apart from|other than)\b([^,]*)")
_DESTINATION = re.compile(r"(?: it| that| this)?(?: back)? to\b")
_VAGUE_WORDS = content_words(
    "back out away up last latest previous earlier recent edit step work thing stuff code file folder directory one "
    "both whole everything anything completely altogether entirely rf made done way version original state anymore "
    "unused dead old temporary leftover unnecessary following above below actually here first sorry thanks approach "
    "issue item point suggestion commit"
).keys()
_ASKS_FOR_TESTS = re.compile(r"\b(?:add|write|create|need|missing|want)(?:ing)?\b(?: \S+){0,5} (?:tests?|specs?)\b")


@dataclass(frozen=True)
class Subject:
    """The work that a step removed or brought back."""

    path: str
    name: str = ""
    """The function's qualified name, unless it is the whole file."""
    text: str = ""
    """What else a prompt could call it by: its lines, or the request that it was written for."""
    is_recent: bool = False
    """Whether it is the agent's latest work, which is what a bare "undo that" refers to."""

    @cached_property
    def words(self) -> Set[str]:
        return content_words(f"{PurePosixPath(self.path).with_suffix('')} {self.name} {self.text}").keys()

    def has_path(self, name: str) -> bool:
        return f"/{name.removeprefix('./').strip('/')}/" in f"/{self.path.lower()}/"


@dataclass(frozen=True)
class Request:
    prompt: int
    step: int
    """The step that held the files when the prompt was given."""
    text: str
    previous: str = ""
    """The agent's message just before the prompt, which is what "yes" agrees to."""

    def asks_to(self, action: Action, subject: Subject) -> bool:
        share = 1 if len(self.text) > _LONG_PROMPT else _NAMED_SHARE
        subject = replace(subject, text="") if share == 1 else subject
        if action is Action.DISCARD and any(_names(thing, subject) for thing in self._kept):
            return False
        return any(
            self._refers_to(thing, subject, share) if sentence in self._direct else _names(thing, subject, share)
            for sentence, thing in self._objects[action]
        )

    def mentions(self, action: Action) -> bool:
        return bool(self._objects[action])

    def forbids(self, action: Action) -> bool:
        verbs = re.compile(rf"\b(?:{action.value[0]})\b")
        return any(len(verbs.findall(it.lower())) > len(_affirmed(verbs, it)) for it in self._parts[0])

    @property
    def asks_for_tests(self) -> bool:
        return any(_affirmed(_ASKS_FOR_TESTS, sentence) for part in self._parts for sentence in part)

    @cached_property
    def _parts(self) -> tuple[list[str], list[str]]:
        """The sentences of the prompt, and of the proposal that it agrees to."""
        return _sentences(self.text), _sentences(self.previous) if _AGREEMENT.match(self.text.lower()) else []

    @cached_property
    def _direct(self) -> set[str]:
        """The sentences that address the agent. In the middle of a plan, "delete it" is what the program should do."""
        prompt, proposal = self._parts
        return {*prompt[:_EDGE_SENTENCES], *prompt[-_EDGE_SENTENCES:], *proposal[-_EDGE_SENTENCES:]}

    @cached_property
    def _objects(self) -> dict[Action, list[tuple[str, str]]]:
        """For each action, the sentences that ask for it, each with what it is to be done to."""
        sentences = [sentence for part in self._parts for sentence in part]
        return {action: [(text, it) for text in sentences for it in _objects_of(action, text)] for action in Action}

    @cached_property
    def _kept(self) -> list[str]:
        """What a sentence that asks for a removal exempts from it."""
        return [thing for sentence, _ in self._objects[Action.DISCARD] for thing in _EXCEPTION.findall(sentence)]

    def _refers_to(self, thing: str, subject: Subject, share: float) -> bool:
        if _EVERYTHING.search(thing) and not _PATH.search(thing):
            return True
        if not _DESTINATION.match(thing) and (is_named := _names(thing, subject, share)) is not None:
            return is_named
        name = PurePosixPath(subject.path).name
        return subject.is_recent or name in self.text or name in self.previous


def _sentences(text: str) -> list[str]:
    prose = re.sub(r"[`*\"]", "", _CODE_BLOCK.sub("", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return [sentence for it in _SENTENCE_END.split(prose) if (sentence := " ".join(it.split()))]


def _names(thing: str, subject: Subject, share: float = _NAMED_SHARE) -> bool | None:
    """Whether a phrase names the subject, or None if it names nothing, as "that last change" does."""
    what, *places = _PLACE.split(thing)
    for phrase in (what, " ".join(places)):
        if paths := _PATH.findall(phrase.lower()):
            # A dotted name such as `Cart.total` looks like a path.
            return any(subject.has_path(it) or it in subject.name.lower() for it in paths)
        if words := content_words(phrase).keys() - _VAGUE_WORDS:
            return len(words & subject.words) >= share * len(words)
    return None


def _affirmed(pattern: re.Pattern[str], sentence: str) -> list[re.Match[str]]:
    """Return the matches that do not follow a negation, or a question about what was already done."""
    lowered = sentence.lower()
    return [
        it for it in pattern.finditer(lowered) if not _NEGATION.search(lowered, max(0, it.start() - 80), it.start())
    ]


@cache
def action_patterns(action: Action) -> list[re.Pattern[str]]:
    return [re.compile(rf"(?<![\w./-])(?:{it})(?![\w/(-]|\.\w)") for it in action.value]


def _objects_of(action: Action, sentence: str) -> Iterator[str]:
    """Yield each thing that the sentence asks to have the action done to. It is empty for "undo" alone."""
    verbs, endings = action_patterns(action)
    commands = [it for it in _affirmed(verbs, sentence) if _BEFORE_VERB.search(sentence[: it.start()][-20:])]
    clauses = [_CLAUSE_END.split(sentence[it.end() :])[0] for it in commands]
    clauses += [_CLAUSE_END.split(sentence[: it.start()])[-1] for it in _affirmed(endings, sentence)]
    for clause in clauses:
        first, *others = _ITEM_END.split(clause)
        yield first
        yield from (it for it in others if _NOUN_PHRASE.match(it) and content_words(it).keys() - _VAGUE_WORDS)
