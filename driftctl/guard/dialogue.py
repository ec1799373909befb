"""The rules about what an agent says and thinks, applied to one conversation across its prompts.

Every call is counted here, so the rules themselves are imported only when there is a message to judge.
"""

from collections.abc import Callable, Mapping
from typing import Any

from driftctl.guard.memory import remember
from driftctl.guard.output import first_part, name_hash, redacted_start
from driftctl.model.alarms import Alarm, Observation
from driftctl.model.kinds import Kind, Severity
from driftctl.model.settings import Settings

_NAMES = 1024
_CLAIMS_TO_VERIFY = 3
_PHANTOMS = 5
"""In one message. More would say nothing new."""


class Dialogue:
    """`saved` is an earlier `to_json()`. Alarms have 0 as their call, because this does not know the run."""

    def __init__(self, settings: Settings, saved: Mapping[str, Any] | None = None) -> None:
        self._settings = settings
        saved = saved or {}
        self._calls: int = saved.get("calls", 0)
        self._has_acted: bool = saved.get("has_acted", False)
        self._names: list[int] = list(saved.get("names", ()))
        self._messages: list[list[int]] = list(saved.get("messages", ()))
        self._claims: list[str] = list(saved.get("claims", ()))
        self._raised: int = saved.get("raised", -1)
        self._blocks: list[list[int]] = list(saved.get("blocks", ()))
        self._is_circling: bool = saved.get("is_circling", False)

    def to_json(self) -> dict[str, Any]:
        return {name[1:]: value for name, value in vars(self).items() if name != "_settings"}

    @property
    def latest_claims(self) -> list[str]:
        """Redacted, and cut short."""
        return self._claims

    def called(self, call: Observation) -> None:
        if not call.cancelled:
            self._calls += 1
            self._has_acted |= call.acts and not call.failed
            self._names = remember(self._names, call.names, _NAMES)

    def said(self, text: str, exists: Callable[[str], bool], files_changed: bool) -> list[Alarm]:
        """`exists` is asked about a file or branch that no call named. `files_changed` is of the whole session."""
        from driftctl.guard import phantom_reference, unbacked_claims
        from driftctl.guard.claims import claims_in

        settings, claims = self._settings, list(claims_in(text))
        tally = [self._calls, len(claims), sum(it.changes_files for it in claims)]
        self._messages, self._calls = [*self._messages, tally][-settings.claims_messages :], 0
        sentences = [first_part(redacted_start(it.sentence)) for it in claims[-10:]]
        self._claims = remember(self._claims, sentences, _CLAIMS_TO_VERIFY)
        alarms = []

        messages = [unbacked_claims.Tally(*it) for it in self._messages]
        unbacked = unbacked_claims.detect(messages, files_changed or self._has_acted, settings)
        if not unbacked:
            self._raised = -1
        elif claims and unbacked[0].rank > self._raised:
            self._raised = unbacked[0].rank
            alarms.append(Alarm(Kind.UNBACKED_CLAIMS, unbacked[0], 0, unbacked[1]))

        if Kind.PHANTOM_REFERENCE not in settings.rules_off:
            phantoms = dict(phantom_reference.detect(claims, lambda it: name_hash(it) in self._names or exists(it)))
            self._names = remember(self._names, list(map(name_hash, phantoms)), _NAMES)  # Each is reported once.
            facts = [first_part(redacted_start(fact)) for fact in list(phantoms.values())[:_PHANTOMS]]
            alarms += [Alarm(Kind.PHANTOM_REFERENCE, Severity.WARNING, 0, fact) for fact in facts]
        return [it for it in alarms if it.kind not in settings.rules_off]

    def thought(self, text: str) -> list[Alarm]:
        """For each finished block of reasoning."""
        from driftctl.guard import thinking_loop

        settings = self._settings
        if Kind.THINKING_LOOP in settings.rules_off:
            return []
        fact = thinking_loop.within_block(text, settings)
        if block := thinking_loop.fingerprint(text, settings):
            self._blocks = [*self._blocks, block][-max(2, settings.thinking_blocks) :]
            fact = fact or thinking_loop.across_blocks(self._blocks, settings)
        elif not fact:
            return []
        was_circling, self._is_circling = self._is_circling, bool(fact)
        return [Alarm(Kind.THINKING_LOOP, Severity.WARNING, 0, fact)] if fact and not was_circling else []
