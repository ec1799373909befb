"""Telling what a person asked from what a client wrote in the user's role."""

import re
from collections.abc import Iterable

_WRAPPERS = (
    "system-reminder|ide_opened_file|ide_selection|task-notification|agent-notification|bash-notification|"
    "local-command-[a-z]+|bash-input|bash-stdout|bash-stderr|user-memory-input|user-prompt-submit-hook|"
    "environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification|hook_prompt|skill|"
    "session_context|hook_context|state_snapshot"
)
_OPENING = rf"\s*<({_WRAPPERS})(?: [^<>]*)?>"
_INTERRUPTIONS = ("[Request interrupted by user", "<turn_aborted>")
_SUMMARIES = (
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "The conversation history before this point was compacted",
)
_NOT_REQUESTS = (
    *_INTERRUPTIONS,
    *_SUMMARIES,
    "<command-name>",
    "Caveat: The messages below were generated",
    "Operation stopped by hook",
    "Stop hook feedback:",
    "SubagentStop hook feedback:",
    "Base directory for this skill:",
    "# AGENTS.md instructions",
    "This is the Gemini CLI. We are setting up the context",
    "System: Please continue.",
)


def request_in(parts: Iterable[str]) -> str | None:
    """None if the client wrote all of it."""
    parts = list(parts)
    if parts and parts[0].lstrip().startswith("<task-notification>"):
        return None
    own = [text for text in map(_unwrapped, parts) if text and not text.startswith(_NOT_REQUESTS)]
    return "\n".join(map(_as_typed, own)) or None


def is_interruption(parts: Iterable[str]) -> bool:
    return any(text.startswith(_INTERRUPTIONS) for text in parts)


def is_summary(parts: Iterable[str]) -> bool:
    """Of what compaction has taken out of a history."""
    return any(text.startswith(_SUMMARIES) for text in parts)


def _unwrapped(text: str) -> str:
    at = 0
    while opening := re.compile(_OPENING).match(text, at):
        closing = f"</{opening[1]}>"
        if (end := text.find(closing, opening.end())) < 0:
            return ""
        at = end + len(closing)
    return text[at:].strip()


def _as_typed(text: str) -> str:
    """Claude Code puts the message first when a slash command is a saved prompt, and the name when it is its own."""
    if not text.startswith("<command-message>"):
        return text
    return " ".join(re.findall(r"<command-(?:name|args)>([^<]*)", text)).strip() or text
