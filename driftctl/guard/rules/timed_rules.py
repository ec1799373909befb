"""The rules that depend on time, and the escalation from one sign of false claims to the end of the run."""

from collections.abc import Iterable, Sequence

from driftctl.config.settings import Settings
from driftctl.model.calls import RuleHit
from driftctl.model.findings import SIGNAL_KINDS, Kind, Severity
from driftctl.system.struct import Struct, field
from driftctl.text.phrases import counted, shortened
from driftctl.toolcalls.excerpts import first_part, redacted_start

_MAX_GAP = 120
"""The most seconds that one step of the model counts for. A longer one is a rate limit, or a laptop asleep."""
_RECHECK_SECONDS = 60
MAX_CLAIMS = 12
"""How many of a run's claims the audit command gets."""


class TimedState(Struct):
    """The field names are stored. `work` is a clock that runs only while the model does; `time` is the real one."""

    time: float = 0
    work: float = 0
    is_waiting: bool = False
    mark: Sequence[float] = (0, 0)
    """Both clocks at a moment before any message that is still unread."""
    changed_time: float = 0
    judged_time: float = 0
    next_check: float = 0
    """By the work clock, when stagnation is next possible."""
    statements: int = 0
    """How many messages since the last change say that files are changing."""
    first_statement: float = 0
    last_statement: float = 0
    is_in_progress: bool = False
    """Whether one of them is in the present tense."""
    quote: str = ""
    claims: list[str] = field(default_factory=list)
    """The run's latest claims, redacted."""
    has_unaudited_claims: bool = False
    signals: dict[str, str] = field(default_factory=dict)
    """The message of each kind that has been raised since the last change."""
    asked_time: float | None = None
    """When the agent was asked to verify its claims."""
    has_called: bool = False
    has_claimed: bool = False
    """Whether it has made a call, and a claim, since it was asked."""
    is_ended: bool = False


class TimedRules:
    """Applies the timed rules to one run. Their hits are about no single call, so their call number is 0."""

    def __init__(self, settings: Settings, state: TimedState) -> None:
        self._settings = settings
        self.state = state

    def advance(self, time: float, *, was_waiting: bool = False) -> None:
        """Move the clocks on. Time that was spent waiting, for a call or for the user, is not work."""
        state = self.state
        if not state.time:
            state.time = state.judged_time = time
            state.mark, state.next_check = (time, 0), self._settings.guard_stagnation
        if not was_waiting and not state.is_waiting:
            state.work += min(max(time - state.time, 0), _MAX_GAP)
        state.time, state.is_waiting = max(time, state.time), False

    def wait_from(self, time: float) -> None:
        self.advance(time)
        self.state.is_waiting = True

    def on_call(self, started: float, ended: float, *, is_progress: bool) -> None:
        state = self.state
        self.advance(started)
        self.advance(ended, was_waiting=True)
        state.has_called = True
        if is_progress:
            state.changed_time, state.mark = state.time, (state.time, state.work)
            state.statements, state.is_in_progress, state.quote = 0, False, ""
            state.signals, state.asked_time = {}, None
            state.next_check = state.work + self._settings.guard_stagnation

    def on_message(self, text: str, time: float | None) -> None:
        """Note what a message says. A hook may read it long after `time`."""
        from driftctl.guard.rules.claims import changes_in_progress, changes_up_next, claims_in

        state, claims = self.state, list(claims_in(text))
        if claims:
            sentences = dict.fromkeys([*state.claims, *(_excerpt(it.sentence) for it in claims[-MAX_CLAIMS:])])
            state.claims, state.has_unaudited_claims = list(sentences)[-MAX_CLAIMS:], True
        if time is None or time < state.changed_time:
            return
        state.has_claimed |= bool(claims) and state.asked_time is not None and time >= state.asked_time
        # Once a file has changed, "I fixed it" may be a summary of that.
        present = [it for it in changes_in_progress(text) if it.changes_files]
        said = [*present, *([] if state.changed_time else claims), *changes_up_next(text)]
        state.is_in_progress |= bool(present)
        if sentence := next((it.sentence for it in said if it.changes_files), None):
            state.last_statement = max(0, min(state.work, state.mark[1] + time - state.mark[0]))
            state.first_statement = state.first_statement if state.statements else state.last_statement
            state.statements, state.quote = state.statements + 1, _excerpt(sentence)

    def add_signals(self, hits: Iterable[RuleHit]) -> None:
        self.state.signals |= {it.kind: it.message for it in hits if it.kind in SIGNAL_KINDS}

    @property
    def are_claims_due(self) -> bool:
        interval = self._settings.guard_claims_interval
        return 0 < interval <= self.state.time - self.state.judged_time

    @property
    def is_due(self) -> bool:
        """Whether a check is worth reading the agent's messages for. This is true every few minutes at most."""
        return self.are_claims_due or (self._watches_stagnation and self.state.work >= self.state.next_check)

    @property
    def _watches_stagnation(self) -> bool:
        is_on = self._settings.guard_stagnation > 0 and Kind.OUTPUT_STAGNATION not in self._settings.rules_off
        return is_on and Kind.OUTPUT_STAGNATION not in self.state.signals

    def check(self, *, can_ask: bool = True) -> list[RuleHit]:
        """Judge the messages so far. Call it only once their calls have ended, since those may back them."""
        state, period = self.state, self._settings.guard_stagnation
        hits = [stagnation] if self._watches_stagnation and (stagnation := self._stagnation()) else []
        self.add_signals(hits)
        earliest = (state.first_statement if state.statements else state.work) + period
        state.mark = state.time, state.work
        state.next_check = max(earliest, state.work + min(period, _RECHECK_SECONDS))
        if Kind.CLAIMS_UNRELIABLE not in self._settings.rules_off and (escalation := self._escalate(can_ask)):
            hits.append(escalation)
        return hits

    def _stagnation(self) -> RuleHit | None:
        state, period = self.state, self._settings.guard_stagnation
        idle = state.work - state.first_statement
        # One "let me fix that" often begins a long investigation.
        is_repeated = state.statements > 1 and state.work - state.last_statement <= period
        if idle < period or not (is_repeated or state.is_in_progress):
            return None
        span = counted(int(idle // 60), "minute") if idle >= 60 else counted(int(idle), "second")
        said = f'the agent says that it is changing files ("{shortened(state.quote, 100)}")'
        return RuleHit(Kind.OUTPUT_STAGNATION, Severity.WARNING, 0, f"{said}, but none has changed in {span} of work")

    def _escalate(self, can_ask: bool) -> RuleHit | None:
        """A warning asks the agent to verify its claims, and an error ends the run."""
        state = self.state
        if len(state.signals) < 2 or state.is_ended:
            return None
        message = f"{len(state.signals)} signs say that the agent's claims are false ({', '.join(state.signals)})"
        goes_on = can_ask and state.asked_time is not None and state.has_claimed and not state.has_called
        if len(state.signals) > 2 or goes_on:
            state.is_ended = True
            message += ", and it made more with no call to verify them" if goes_on else ""
            return RuleHit(Kind.CLAIMS_UNRELIABLE, Severity.ERROR, 0, message)
        if state.asked_time is not None:
            return None
        state.asked_time, state.has_called, state.has_claimed = state.time, False, False
        return RuleHit(Kind.CLAIMS_UNRELIABLE, Severity.WARNING, 0, message)


def _excerpt(sentence: str) -> str:
    return first_part(redacted_start(sentence))
