"""Rules for claims that the agent's calls do not back: files that never existed, and work with too few calls."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from driftctl.config.settings import Settings
from driftctl.guard.rules.claims import Claim
from driftctl.model.calls import RuleHit
from driftctl.model.findings import Kind, Severity
from driftctl.text.phrases import plural
from driftctl.toolcalls.file_names import extension_of, is_file_name

_NOT_MAKING = frozenset(("removed", "deleted", "renamed", "replaced", "ran", "tested", "deployed", "published"))
_NOUN = r"(?:files?|scripts?|modules?|folders?|director(?:y|ies)|branch(?:es)?)"
_LEAD = re.compile(
    r"(?: (?:the|a|an|your|our|both|two|three|new|existing|missing|empty|small|simple|helper|test|config|feature|git"
    rf"|local|remote|(?:changes|edits) (?:to|in))(?= ))*(?: (?P<noun>{_NOUN})(?: (?P<called>called|named|at))?[:,]?)? "
)
_NAME = re.compile(r"`(?P<quoted>[\w.@/-]+)(?::\d[\d:-]*)?`|(?P<bare>[\w.@/-]*[\w/])(?::\d[\d:-]*)?")
_AFTER = re.compile(
    rf"(?: (?P<noun>{_NOUN})\b)?(?=(?P<next>\.?$|[,;:!]|\. | [-–—(]"
    r"| (?:and|to|with|so|for|in|at|by|as|that|which|from|under|on|off"
    r"|using|containing|accordingly|too|again|now|successfully)\b))"
)
_JOIN = re.compile(r"(?:,| and|, and)(?= )")


def detect_phantom_reference(claims: Iterable[Claim], exists: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Yield each file or branch that the agent claims to have made and that does not exist, with a message."""
    for claim in claims:
        for name in _objects(claim) if claim.verb not in _NOT_MAKING else ():
            if not exists(name):
                verb = claim.verb.replace("written", "wrote")
                yield name, f"the agent says that it {verb} {name}, but nothing by that name was ever seen"


def _objects(claim: Claim) -> Iterator[str]:
    """Yield the verb's direct objects, but not a name after `for` or one that only qualifies the next word."""
    rest, at = claim.rest, 0
    while (lead := _LEAD.match(rest, at)) and (found := _NAME.match(rest, lead.end())):
        name, after = found["quoted"] or found["bare"], _AFTER.match(rest, found.end())
        # A name that is "added to" an ignore file or "added as" a dependency need not exist.
        if not after or (claim.verb == "added" and after["next"] in (" to", " as")):
            return
        noun = lead["noun"] or after["noun"] or ""
        is_marked = bool(found["quoted"] or lead["called"]) or any(mark in name for mark in "/-_")
        if _is_file(name, is_marked or bool(noun)) or (is_marked and _is_named_by(noun, name)):
            yield name.removeprefix("./").rstrip("/")
        if not (join := _JOIN.match(rest, after.end())):
            return
        at = join.end()


def _is_file(name: str, is_marked: bool) -> bool:
    is_product = extension_of(name) == "js" and (name[0].isupper() or name in ("node.js", "next.js", "vue.js"))
    return is_file_name(name) and "..." not in name and (is_marked or not is_product)


def _is_named_by(noun: str, name: str) -> bool:
    """`the else branch` is code, and `the build script` may be a line in package.json."""
    if noun.startswith("branch"):
        return name not in ("if", "else", "elif", "default", "catch", "except", "true", "false", "error", "None")
    return noun.startswith(("folder", "director")) or (noun.startswith("file") and any(it in name for it in "./"))


def detect_unbacked_claims(messages: Sequence[list[int]], has_changed: bool, settings: Settings) -> RuleHit | None:
    """Report an agent that claims far more than its calls could have done. See `MessageState.messages`."""
    calls, claims, changes = map(sum, zip(*messages, strict=True))
    message = f"the agent made {_counted(claims, 'claim')} of work done and {_counted(calls, 'call')}"
    message += f" in its last {len(messages)} messages" if len(messages) > 1 else ""
    if calls < settings.claims_error_ratio * claims:
        return RuleHit(Kind.UNBACKED_CLAIMS, Severity.ERROR, 0, message)
    if calls >= settings.claims_warning_ratio * claims:
        if has_changed or not changes:
            return None
        message = "the agent says that it made changes, but no file has changed in this session"
    return RuleHit(Kind.UNBACKED_CLAIMS, Severity.WARNING, 0, message)


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {plural(noun, count)}"
