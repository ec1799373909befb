"""The agent says that it made or changed a file or branch that does not exist and never did.

The agent claims far more than its calls could have done.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.guard.rules.claims import Claim
from driftctl.model.findings import Severity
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
    """Each name, with the fact in words."""
    for claim in claims:
        for name in _objects(claim) if claim.verb not in _NOT_MAKING else ():
            if not exists(name):
                yield name, f"the agent says that it {_past(claim.verb)} {name}, but nothing by that name was ever seen"


def _past(verb: str) -> str:
    return verb.replace("written", "wrote")


def _objects(claim: Claim) -> Iterator[str]:
    """Only the verb's own: not what it is `for`, and not a name that describes the next word."""
    rest, at = claim.rest, 0
    while (lead := _LEAD.match(rest, at)) and (found := _NAME.match(rest, lead.end())):
        name, after = found["quoted"] or found["bare"], _AFTER.match(rest, found.end())
        if not after or (
            claim.verb == "added" and after["next"] in (" to", " as")
        ):  # To an ignore file, as a dependency.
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


class Tally(NamedTuple):
    """Of one message."""

    calls: int
    """Made since the message before."""
    claims: int
    changes: int
    """The claims to have changed files."""


def detect_unbacked_claims(
    messages: Sequence[Tally], has_changed: bool, settings: Settings
) -> tuple[Severity, str] | None:
    """The agent claims far more than its calls could have done."""
    calls, claims, changes = map(sum, zip(*messages, strict=True))
    fact = f"the agent made {_counted(claims, 'claim')} of work done and {_counted(calls, 'call')}"
    fact += f" in its last {len(messages)} messages" if len(messages) > 1 else ""
    if calls < settings.claims_error_ratio * claims:
        return Severity.ERROR, fact
    if calls < settings.claims_warning_ratio * claims:
        return Severity.WARNING, fact
    if changes and not has_changed:
        return Severity.WARNING, "the agent says that it made changes, but no file has changed in this session"
    return None


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
