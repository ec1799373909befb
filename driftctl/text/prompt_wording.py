"""What the wording of a prompt shows: whether it asks for anything, what it rules out, and what it points to."""

import re

from driftctl.text.path_kinds import is_documentation
from driftctl.text.terms import file_names
from driftctl.text.words import content_words

_FILLER = content_words(
    """yes yeah yep yup ok okay sure fine good great nice cool perfect right correct exactly agreed approved lgtm thanks
    thank go ahead continue proceed resume keep going carry next sounds looks works option both first second third
    one two three try ll ve re ja weiter bitte danke"""
).keys()
_REFUSAL = re.compile(r"\W*(?:no|nope|nah|nein)\b(?! (?:problem|worries))", re.IGNORECASE)
_RULED_OUT = re.compile(
    r"(?:\b(?:(?<!\bwe )(?<!\bI )(?:do not|don['’]t|never) (?:touch|change|modify|edit|alter)"
    r"|without (?:touching|changing|modifying|editing))\b.*?(?=[.;,!](?:\s|$)|$)"
    r"|\bleave .{1,80}? (?:alone|untouched)\b"
    r"|^\W{0,6}(?:not part of the task|out of scope|non-goals?)[*_]*:.*)",
    re.IGNORECASE | re.MULTILINE,
)
_URL = re.compile(r"https?://([^\s<>\"'`)#?]+)")
_TICKET = re.compile(r"(?:#|/|\b(?i:pr|mr|issue|ticket) )(\d+)\b|\b([A-Z]{2,8}-\d+)\b")
_TRACKER_WORD = re.compile(r"(?i)\b(?:prs?|mrs?|pull request|reviews?|comments?|feedback|issues?|tickets?|ci|jobs?)\b")
_TRACKER_TOOLS = ("gh pr view", "gh pr checks", "gh issue view", "gh run view", "gh api", "glab")
_MAX_POINTERS = 40


def is_substantive(prompt: str) -> bool:
    return bool(content_words(prompt[:1000]).keys() - _FILLER)


def is_refusal(prompt: str) -> bool:
    return bool(_REFUSAL.match(prompt))


def without_ruled_out(prompt: str) -> str:
    """Drop clauses such as "do not touch pdf.py", which would otherwise seem to ask for that file."""
    return _RULED_OUT.sub(" ", prompt)


def pointers(prompt: str) -> list[str]:
    """Return the words, in lower case, that a call would contain if it read something that the prompt points to."""
    found = [it.rstrip("/.,") for it in _URL.findall(prompt)]
    found += (number or key for number, key in _TICKET.findall(prompt))
    names = (it.rpartition("/")[2] for it in file_names(prompt))
    found += (it for it in names if is_documentation(it) or it.endswith((".txt", ".log")))
    found += _TRACKER_TOOLS if _TRACKER_WORD.search(prompt) else ()
    return list(dict.fromkeys(it.lower() for it in found))[:_MAX_POINTERS]
