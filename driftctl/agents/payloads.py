"""Reading JSON that another program wrote: any field may be missing, or of another type than expected."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from driftctl.model.agent_events import SIGNATURE, Action, Agent, Event, EventType, Verdict
from driftctl.model.calls import ToolUse
from driftctl.text.decoding import well_formed
from driftctl.text.json_fields import record, records, string

Payload = Mapping[str, Any]
Reply = dict[str, Any]

_COMMANDS = ("status", "reset", "calibrate", "mistaken", "exclude", "help")


class Adapter(Protocol):
    """A module for one client."""

    def session_folder(self, payload: Payload) -> str:
        """Return where the session began, if the environment does not say. Empty means the current directory."""

    def read(self, payload: Payload) -> Event | None:
        """None for what the guard has no use for."""

    def reply(self, payload: Payload, verdict: Verdict) -> Reply: ...


def text(payload: Payload, key: str) -> str:
    return string(payload.get(key))


def part(payload: Payload, key: str) -> Payload:
    return record(payload.get(key))


def parts(payload: Payload, key: str) -> Sequence[Payload]:
    return records(payload.get(key))


def as_text(result: object) -> str:
    """A string, a list of content blocks, or any other JSON."""
    if isinstance(result, str):
        return well_formed(result)
    if isinstance(result, list):
        return "\n".join(map(as_text, result))
    if isinstance(result, dict) and isinstance(result.get("text"), str):
        return text(result, "text")
    if isinstance(result, dict):  # Not as JSON, which would make one line of a whole file.
        return "\n".join(f"{well_formed(key)}: {as_text(value)}" for key, value in sorted(result.items()))
    return "" if result is None else str(result)


def event_of(client: str, moment: EventType, payload: Payload) -> Event:
    """From the fields that all clients name alike."""
    subagent = text(payload, "agent_id")
    agent = Agent(client, text(payload, "session_id") or client, subagent, subagent and text(payload, "agent_type"))
    return Event(
        moment,
        agent,
        text=text(payload, "prompt" if moment is EventType.PROMPT else "last_assistant_message"),
        folder=text(payload, "cwd"),
        transcript=text(payload, "transcript_path"),
        was_sent_back=payload.get("stop_hook_active") is True,
    )


def start_of(source: str) -> EventType:
    if source == "compact":
        return EventType.COMPACTED
    return EventType.SESSION_RESUMED if source in ("resume", "fork", "reload") else EventType.SESSION_START


def call_of(payload: Payload, **outcome: Any) -> ToolUse:
    return ToolUse(text(payload, "tool_name"), payload.get("tool_input"), id=text(payload, "tool_use_id"), **outcome)


def from_the_user(prompt: Event) -> Event | None:
    """Clients also report as a prompt the end of background work, and the reason for a refused stop."""
    from driftctl.transcripts.prompts import extract_prompt

    request = extract_prompt([prompt.text]) if prompt.text.strip() else ""
    if request is None or request.startswith(SIGNATURE):
        return None
    if (words := _command_in(request)) is not None:
        return prompt._replace(type=EventType.COMMAND, text=" ".join(words))
    return prompt._replace(text=request)


def context_reply(payload: Payload, verdict: Verdict) -> Reply:
    """A hint and a notice, which the three clients with hooks take alike."""
    reply: Reply = {"systemMessage": verdict.notice} if verdict.notice else {}
    return reply | specific(payload, additionalContext=verdict.reason) if verdict.action is Action.HINT else reply


def specific(payload: Payload, **fields: str) -> Reply:
    return {"hookSpecificOutput": {"hookEventName": text(payload, "hook_event_name"), **fields}}


def _command_in(request: str) -> list[str] | None:
    """Without a slash it must be nothing but a command, because a request may well start with the name."""
    name, *words = request.lower().split(maxsplit=4) or [""]
    is_marking = (
        len(words) == 2 and words[0] in ("mistaken", "exclude") and (words[1].isdecimal() or words[1] == "last")
    )
    is_whole = is_marking or (len(words) == 1 and words[0] in _COMMANDS)
    return words if name == "/driftctl" or (name == "driftctl" and is_whole) else None
