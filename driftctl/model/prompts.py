"""What the user asked for, and what the agent spent on it."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from driftctl.model.calls import CheckRun, Outcome


class Prompt(NamedTuple):
    """One request of the user. Prompts are numbered from 1 in each project, and a number is never reused."""

    number: int
    session: int
    step: int
    """The step that held the files when it was given."""
    time: float
    text: str
    """Redacted and truncated. It is empty once the prompt's session is pruned."""
    task: str | None = None
    client: str | None = None
    reply: str | None = None
    """The agent's closing message."""
    opens_session: bool = False


class PromptCall(NamedTuple):
    """A call, as it is shown under its prompt or beside its step."""

    number: int
    task: str | None
    tool: str
    summary: str
    """Its command, or the file or pattern that it was given."""
    outcome: str
    """`fail`, `pass` for a check that passed, `unknown` for one whose result could not be read, or else `ok`."""
    step_before: int
    step_after: int


class Terms(NamedTuple):
    """The words, identifiers and file names in a text. They are hashed, so the text cannot be read from them."""

    counts: Mapping[int, int]
    size: float
    """The sum of the squared weights of its words."""


class EvidenceSource(StrEnum):
    """The values are stored."""

    PROMPT = "prompt"
    PROPOSAL = "proposal"
    """What the agent said last. It is stored with the prompt that it ends, and is evidence for the next."""
    PLAN = "plan"
    ANSWER = "answer"
    COMMAND = "command"
    """The text that a slash command stands for."""
    REFERENCE = "reference"
    """A document, ticket or page that the prompt points to."""
    FAILURE = "failure"


class Evidence(NamedTuple):
    """A text that shows what was asked for."""

    source: EvidenceSource
    terms: Terms
    label: str = ""
    """The file, address or command that it came from."""
    step: int = 0
    """It counts for the steps after this one."""


class PromptEvidence(NamedTuple):
    """A prompt, as work is measured against it."""

    number: int
    task: str | None
    evidence: Sequence[Evidence]
    is_substantive: bool
    """False for a prompt such as "yes", which only continues the one before."""
    is_refusal: bool = False


class Spend(NamedTuple):
    usd: float | None = None
    """In a sum, None if any tokens have no price, because a partial sum would be mistaken for the total."""
    tokens: int | None = None
    priced_usd: float | None = None
    """In a sum, the cost of the tokens that have a price."""
    unpriced_tokens: int = 0
    unpriced_models: tuple[str, ...] = ()


class PromptRecord(NamedTuple):
    """A prompt with the steps, checks and cost that belong to it."""

    prompt: Prompt
    steps: Sequence[int]
    checks: Sequence[CheckRun]
    spend: Spend
    is_pruned: bool = False
    """Whether some of its steps may be gone."""
    is_outdated: bool = False
    """Whether it changed code after its final checks."""

    @property
    def number(self) -> int:
        return self.prompt.number

    @property
    def final_checks(self) -> list[CheckRun]:
        """The last run of each check on the latest files that were checked."""
        known = [it for it in self.checks if it.outcome is not Outcome.UNKNOWN]
        step = max((it.step for it in known), default=0)
        return list({it.key: it for it in known if it.step == step}.values())

    @property
    def latest_checks(self) -> list[CheckRun]:
        """The last result of each check, so that a build that passed does not hide tests that failed before it."""
        by_certainty = sorted(self.checks, key=lambda it: it.outcome is not Outcome.UNKNOWN)
        return sorted({it.key: it for it in by_certainty}.values(), key=lambda it: it.step)

    def edited_after(self, check: CheckRun) -> bool:
        final = self.final_checks
        return self.is_outdated if check in final else bool(final) and check.step < final[0].step

    @property
    def check_state(self) -> str:
        if not (final := self.final_checks):
            return "unclear" if self.checks else "none"
        if self.is_outdated:
            return "outdated"
        return "failed" if any(it.outcome is Outcome.FAIL for it in final) else "passed"
