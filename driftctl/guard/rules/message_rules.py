"""The rules about what an agent says and thinks, applied to one conversation across its prompts.

Every call is counted here, so the rules themselves are imported only when there is a message to judge.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from driftctl.config.settings import Settings
from driftctl.guard.rules.call_window import remember
from driftctl.model.calls import CallSummary, RuleHit
from driftctl.model.findings import Kind, Severity
from driftctl.toolcalls.excerpts import digest, first_part, name_hash, redacted_start

if TYPE_CHECKING:
    from driftctl.guard.rules.claims import Claim

_NAMES = 1024
_UNJUDGED = 64
_CLAIMS_TO_VERIFY = 3
_PHANTOMS = 5
"""In one message. More would say nothing new."""


class MessageRules:
    """`saved` is an earlier `to_json()`. Alarms have 0 as their call, because this does not know the run."""

    def __init__(self, settings: Settings, saved: Mapping[str, Any] | None = None) -> None:
        self._settings = settings
        saved = saved or {}
        self._calls: int = saved.get("calls", 0)
        self._has_acted: bool = saved.get("has_acted", False)
        self._names: list[int] = list(saved.get("names", ()))
        self._messages: list[list[int]] = list(saved.get("messages", ()))
        self._claims: list[str] = list(saved.get("claims", ()))
        self._unjudged: list[str] = list(saved.get("unjudged", ()))
        """Hashes of the claims since the last message that was judged."""
        self._objects: dict[str, str] = dict(saved.get("objects", {}))
        """The files and branches in those claims that no call had named, each with what to say if it is a phantom."""
        self._last: str = saved.get("last", "")
        self._raised: int = saved.get("raised", -1)
        self._blocks: list[list[int]] = list(saved.get("blocks", ()))
        self._is_circling: bool = saved.get("is_circling", False)

    def to_json(self) -> dict[str, Any]:
        return {name[1:]: value for name, value in vars(self).items() if name != "_settings"}

    @property
    def latest_claims(self) -> list[str]:
        """Redacted, and cut short."""
        return self._claims

    def called(self, call: CallSummary) -> None:
        if not call.cancelled:
            self._calls += 1
            self._has_acted |= call.acts and not call.failed
            self._names = remember(self._names, call.names, _NAMES)

    def add_messages(self, texts: Sequence[str]) -> None:
        """Messages from the middle of a run, which the next `said` judges: the calls that back one may follow it."""
        texts = [it for it in texts if digest(it.strip()) != self._last]  # A transcript can lag behind the stop.
        for n, text in enumerate(texts):
            # It is not known which calls came before which, and none may leave the window ahead of its message.
            self._add(text, calls=self._calls // (len(texts) - n))

    def check_message(self, text: str, exists: Callable[[str], bool], files_changed: bool) -> list[RuleHit]:
        """`exists` is asked about a file or branch that no call named. `files_changed` is of the whole session."""
        from driftctl.guard.rules import false_claims

        settings, alarms = self._settings, []
        self._add(text, self._calls, counted=set(self._unjudged))  # Gemini CLI's last message repeats the others.
        has_claims, objects = bool(self._unjudged), self._objects
        self._last, self._unjudged, self._objects = digest(text.strip()), [], {}

        messages = [false_claims.Tally(*it) for it in self._messages]
        unbacked = false_claims.detect_unbacked_claims(messages, files_changed or self._has_acted, settings)
        if not unbacked:
            self._raised = -1
        elif has_claims and unbacked[0].rank > self._raised:
            self._raised = unbacked[0].rank
            alarms.append(RuleHit(Kind.UNBACKED_CLAIMS, unbacked[0], 0, unbacked[1]))

        phantoms = [it for it in objects if name_hash(it) not in self._names and not exists(it)]
        self._names = remember(self._names, list(map(name_hash, phantoms)), _NAMES)  # Each is reported once.
        alarms += [RuleHit(Kind.PHANTOM_REFERENCE, Severity.WARNING, 0, objects[it]) for it in phantoms[:_PHANTOMS]]
        return [it for it in alarms if it.kind not in settings.rules_off]

    def _add(self, text: str, calls: int, counted: Container[str] = ()) -> None:
        claims = [it for it in _claims_in(text) if digest(it.sentence) not in counted]
        tally = [calls, len(claims), sum(it.changes_files for it in claims)]
        self._messages = [*self._messages, tally][-self._settings.claims_messages :]
        self._calls -= calls
        if not claims:
            return
        from driftctl.guard.rules import false_claims

        self._unjudged = remember(self._unjudged, [digest(it.sentence) for it in claims], _UNJUDGED)
        sentences = [first_part(redacted_start(it.sentence)) for it in claims[-10:]]
        self._claims = remember(self._claims, sentences, _CLAIMS_TO_VERIFY)
        if Kind.PHANTOM_REFERENCE not in self._settings.rules_off:
            for name, fact in false_claims.detect_phantom_reference(claims, lambda it: name_hash(it) in self._names):
                if len(self._objects) < _UNJUDGED and first_part(redacted_start(name)) == name:
                    self._objects[name] = first_part(redacted_start(fact))

    def check_reasoning(self, text: str) -> list[RuleHit]:
        """For each finished block of reasoning."""
        from driftctl.guard.rules import thinking_loop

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
        return [RuleHit(Kind.THINKING_LOOP, Severity.WARNING, 0, fact)] if fact and not was_circling else []


def _claims_in(text: str) -> "Iterable[Claim]":
    if "I " not in text and "ve " not in text:  # Most messages claim nothing, and the patterns are slow to compile.
        return ()
    from driftctl.guard.rules.claims import claims_in

    return claims_in(text)
