"""Separates what the user typed from the text that a client adds to messages in the user's role."""

import re
from collections.abc import Iterable

_CLIENT_TAGS = (
    "system-reminder|ide_opened_file|ide_selection|task-notification|agent-notification|bash-notification|"
    "local-command-[a-z]+|bash-input|bash-stdout|bash-stderr|user-memory-input|user-prompt-submit-hook|"
    "environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification|hook_prompt|skill|"
    "session_context|hook_context|state_snapshot"
)
_OPENING_TAG = rf"\s*<({_CLIENT_TAGS})(?: [^<>]*)?>"
_INTERRUPTIONS = ("[Request interrupted by user", "<turn_aborted>")
_SUMMARIES = (
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "The conversation history before this point was compacted",
)
_CLIENT_TEXTS = (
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


def extract_prompt(parts: Iterable[str]) -> str | None:
    """Return what the user typed in the parts of a message, or None if the client wrote all of it."""
    parts = list(parts)
    if parts and parts[0].lstrip().startswith("<task-notification>"):
        return None
    typed = [text for text in map(_strip_client_tags, parts) if text and not text.startswith(_CLIENT_TEXTS)]
    return "\n".join(map(_as_typed, typed)) or None


def is_interruption(parts: Iterable[str]) -> bool:
    return any(text.startswith(_INTERRUPTIONS) for text in parts)


def is_summary(parts: Iterable[str]) -> bool:
    """Whether the message is the summary that replaces a compacted history."""
    return any(text.startswith(_SUMMARIES) for text in parts)


def _strip_client_tags(text: str) -> str:
    position = 0
    while opening := re.compile(_OPENING_TAG).match(text, position):
        closing = f"</{opening[1]}>"
        if (end := text.find(closing, opening.end())) < 0:
            return ""
        position = end + len(closing)
    return text[position:].strip()


def _as_typed(text: str) -> str:
    """Return a saved-prompt slash command as typed. Claude Code's built-in ones start with `<command-name>` instead."""
    if not text.startswith("<command-message>"):
        return text
    return " ".join(re.findall(r"<command-(?:name|args)>([^<]*)", text)).strip() or text
