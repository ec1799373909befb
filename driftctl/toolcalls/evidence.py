"""Finds the calls that show what was asked for. What the agent reads or says of its own accord does not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from driftctl.model.calls import ToolUse
from driftctl.model.prompts import EvidenceSource
from driftctl.toolcalls.tool_input import command_of, field, name_words, path_of, texts_in

_SEARCH_WORDS = frozenset(("grep", "glob", "search", "find", "ls", "list", "task", "agent", "todo", "plan"))
_MAX_INPUT = 500
_MAX_FAILURE = 8000


class EvidenceText(NamedTuple):
    source: EvidenceSource
    text: str
    label: str = ""


def evidence_in(call: ToolUse, pointers: Sequence[str], failed_check: str | None) -> EvidenceText | None:
    """`pointers` are those of the prompt, and `failed_check` is the call's command if it was a check that failed."""
    words = set(name_words(call.tool))
    if failed_check:
        return failure_evidence(failed_check, call.result)
    if {"exit", "plan"} <= words:
        source = EvidenceSource.PROPOSAL if call.failed or call.cancelled else EvidenceSource.PLAN
        return EvidenceText(source, "\n".join((*texts_in(call.input), call.result)))
    if call.failed or call.cancelled or not call.result:
        return None
    if {"ask", "user"} <= words or {"request", "user", "input"} <= words:
        return EvidenceText(EvidenceSource.ANSWER, call.result)
    if not pointers or not _SEARCH_WORDS.isdisjoint(words):
        return None
    path, url = path_of(call.input), field(call.input, "url")
    subject = (path and path.rpartition("/")[2]) or command_of(call.tool, call.input) or " ".join(texts_in(call.input))
    label = url if isinstance(url, str) else re.split(r" (?:\d?[>|]|--)", subject[:_MAX_INPUT])[0]
    is_read = _mentions_any(subject[:_MAX_INPUT].lower(), pointers)
    return EvidenceText(EvidenceSource.REFERENCE, call.result, label) if is_read else None


def failure_evidence(command: str, output: str) -> EvidenceText:
    """The label is the last part of a chain of commands, without pipes and redirections."""
    label = re.split(r" \d?[>|]", command.rpartition("&&")[2])[0]
    return EvidenceText(EvidenceSource.FAILURE, output[-_MAX_FAILURE:], label)


def _mentions_any(text: str, words: Sequence[str]) -> bool:
    return any(re.search(rf"(?<![\w,-]){re.escape(it)}(?![\w,-])", text) for it in words if it in text)
