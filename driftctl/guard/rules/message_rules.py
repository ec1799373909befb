"""The rules about an agent's messages and reasoning, applied to one conversation across its prompts.

Every tool call is counted here, so the rules themselves are imported only when there is a message to check.
"""

from collections.abc import Callable, Container, Sequence

from driftctl.config.settings import Settings
from driftctl.guard.rules.call_window import append_bounded
from driftctl.model.calls import CallSummary, RuleHit
from driftctl.model.findings import Kind, Severity
from driftctl.system.struct import Struct, field
from driftctl.toolcalls.excerpts import digest, first_part, name_hash, redacted_start

_MAX_NAMES = 1024
_MAX_UNCHECKED = 64
_CLAIMS_TO_VERIFY = 3
_MAX_PHANTOMS = 5
"""Per message. More would say nothing new."""


class MessageState(Struct):
    """The field names are stored."""

    calls: int = 0
    has_acted: bool = False
    names: list[int] = field(default_factory=list)
    messages: list[list[int]] = field(default_factory=list)
    """For each recent message: the calls since the one before, its claims, and its claims to have changed files."""
    claims: list[str] = field(default_factory=list)
    """The latest claims, redacted and truncated."""
    unjudged: list[str] = field(default_factory=list)
    """Hashes of the claims made since the last message that was checked."""
    objects: dict[str, str] = field(default_factory=dict)
    """The files and branches in those claims that no call named, each with the message to give if it does not exist."""
    last: str = ""
    raised: int = -1
    blocks: list[list[int]] = field(default_factory=list)
    is_circling: bool = False


class MessageRules:
    """Hits have 0 as their call number, because a conversation spans several runs."""

    def __init__(self, settings: Settings, state: MessageState) -> None:
        self._settings = settings
        self.state = state

    def count_call(self, call: CallSummary) -> None:
        if not call.cancelled:
            self.state.calls += 1
            self.state.has_acted |= call.acts and not call.failed
            self.state.names = append_bounded(self.state.names, call.names, _MAX_NAMES)

    def add_messages(self, texts: Sequence[str]) -> None:
        """Save mid-run messages for the next `check_message`, because the calls that back one may follow it."""
        texts = [it for it in texts if digest(it.strip()) != self.state.last]  # A transcript can lag behind the stop.
        for n, text in enumerate(texts):
            # The order of calls and messages is unknown, so spread the calls evenly over the messages.
            self._add(text, calls=self.state.calls // (len(texts) - n))

    def check_message(self, text: str, exists: Callable[[str], bool], files_changed: bool) -> list[RuleHit]:
        """`exists` is asked about a file or branch that no call named. `files_changed` covers the whole session."""
        from driftctl.guard.rules.false_claims import detect_unbacked_claims

        settings, state, hits = self._settings, self.state, []
        self._add(text, state.calls, counted=set(state.unjudged))  # Gemini CLI's last message repeats the others.
        has_claims, objects = bool(state.unjudged), state.objects
        state.last, state.unjudged, state.objects = digest(text.strip()), [], {}

        if not (unbacked := detect_unbacked_claims(state.messages, files_changed or state.has_acted, settings)):
            state.raised = -1
        elif has_claims and unbacked.severity.rank > state.raised:
            state.raised = unbacked.severity.rank
            hits.append(unbacked)

        phantoms = [it for it in objects if name_hash(it) not in state.names and not exists(it)]
        state.names = append_bounded(state.names, list(map(name_hash, phantoms)), _MAX_NAMES)  # Report each once.
        hits += [RuleHit(Kind.PHANTOM_REFERENCE, Severity.WARNING, 0, objects[it]) for it in phantoms[:_MAX_PHANTOMS]]
        return [it for it in hits if it.kind not in settings.rules_off]

    def _add(self, text: str, calls: int, counted: Container[str] = ()) -> None:
        from driftctl.guard.rules.claims import claims_in
        from driftctl.guard.rules.false_claims import detect_phantom_reference

        state = self.state
        claims = [it for it in claims_in(text) if digest(it.sentence) not in counted]
        counts = [calls, len(claims), sum(it.changes_files for it in claims)]
        state.messages = [*state.messages, counts][-self._settings.claims_messages :]
        state.calls -= calls
        state.unjudged = append_bounded(state.unjudged, [digest(it.sentence) for it in claims], _MAX_UNCHECKED)
        sentences = [first_part(redacted_start(it.sentence)) for it in claims[-10:]]
        state.claims = append_bounded(state.claims, sentences, _CLAIMS_TO_VERIFY)
        if Kind.PHANTOM_REFERENCE not in self._settings.rules_off:
            for name, message in detect_phantom_reference(claims, lambda it: name_hash(it) in state.names):
                if len(state.objects) < _MAX_UNCHECKED and first_part(redacted_start(name)) == name:
                    state.objects[name] = first_part(redacted_start(message))

    def check_reasoning(self, text: str) -> list[RuleHit]:
        """Check a finished block of reasoning."""
        from driftctl.guard.rules import thinking_loop

        settings, state = self._settings, self.state
        if Kind.THINKING_LOOP in settings.rules_off:
            return []
        lines = thinking_loop.lines_of(text)
        message = thinking_loop.within_block(lines, settings)
        if block := thinking_loop.fingerprint(lines, settings):
            state.blocks = [*state.blocks, block][-max(2, settings.thinking_blocks) :]
            message = message or thinking_loop.across_blocks(state.blocks, settings)
        elif not message:
            return []
        was_looping, state.is_circling = state.is_circling, bool(message)
        return [RuleHit(Kind.THINKING_LOOP, Severity.WARNING, 0, message)] if message and not was_looping else []
