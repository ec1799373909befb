"""Writing a past session's prompts, calls, checks and costs to the journal, as the agent hooks would have."""

import os
from dataclasses import dataclass, field

from driftctl.config.settings import Settings
from driftctl.guard.context import MAX_STORED_TEXT
from driftctl.model.calls import CheckRun, Outcome, ToolUse, Usage
from driftctl.model.prompts import EvidenceSource, Prompt, Spend
from driftctl.record.evidence import save_evidence
from driftctl.storage.journal.journal import Journal
from driftctl.text.prompt_wording import pointers, without_ruled_out
from driftctl.text.redaction import redact_start, secret_values
from driftctl.text.terms import MAX_TEXT
from driftctl.toolcalls.call_summary import journal_row, summarize_call
from driftctl.toolcalls.evidence import EvidenceText, evidence_in
from driftctl.toolcalls.excerpts import first_part, redacted_start
from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.test_commands import judge_tests, parse_declared_tests, recognize_tests
from driftctl.toolcalls.tool_input import command_of
from driftctl.transcripts.entries import Instruction
from driftctl.transcripts.pricing import Prices
from driftctl.transcripts.timeline import EndedCall


@dataclass
class Task:
    """One conversation, as far as it has been written."""

    name: str
    client: str
    session: int = 0
    active: float = 0.0
    reply: str = ""
    """What the agent said last. It is stored when the prompt ends."""
    pointers: list[str] = field(default_factory=list)


class JournalWriter:
    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._journal = journal
        self._gap = max(settings.session_gap, 1)
        self._prices = Prices(settings.prices_models)
        self._declared = parse_declared_tests((), settings.checks_commands)
        self._secrets = secret_values(os.environ)

    def join_session(self, task: Task, time: float) -> bool:
        """Record the task's activity, and return whether that starts a session."""
        if is_new := not task.session or time - task.active >= self._gap:
            task.session = self._journal.last_session_number() + 1
        task.active = max(task.active, time)
        self._journal.record_activity(task.session, task.name, time)
        return is_new

    def prompt(self, task: Task, text: str, time: float, step: int) -> None:
        self.end_prompt(task)
        stored = redact_start(text.strip() or "(no text)", MAX_STORED_TEXT, self._secrets)
        self._journal.prompts.add(Prompt(0, task.session, step, time, stored, task.name, task.client), made_step=False)
        task.pointers = list(pointers(redact_start(text, MAX_TEXT, self._secrets)))
        if len(text) > MAX_STORED_TEXT:
            self._evidence(task, EvidenceText(EvidenceSource.PROMPT, without_ruled_out(text[:MAX_TEXT])))

    def end_prompt(self, task: Task) -> None:
        if text := task.reply.strip():
            self._journal.prompts.set_reply(task.name, redact_start(text, MAX_STORED_TEXT, self._secrets))
        if len(text) > MAX_STORED_TEXT:
            self._evidence(task, EvidenceText(EvidenceSource.PROPOSAL, text))
        task.reply = ""

    def instruction(self, task: Task, instruction: Instruction) -> None:
        source = EvidenceSource.COMMAND if instruction.is_command else EvidenceSource.ANSWER
        self._evidence(task, EvidenceText(source, instruction.text))

    def charge(self, task: Task, usage: Usage, time: float) -> None:
        usd = self._prices.cost(usage)
        model = self._prices.unpriced_name(usage) if usd is None else None
        self._journal.spend.add(task.name, time, Spend(usd, usage.tokens), model=model)

    def call(self, task: Task, call: EndedCall, root: str, folder: str | None, steps: tuple[int, int]) -> bool:
        """Store a call, and return whether it wrote files. `folder` is relative to `root`, or None outside it."""
        use = call.use
        check = None if use.cancelled else self._check(use, folder, steps[1])
        failed_check = check.command if check and check.outcome is Outcome.FAIL else None
        if found := evidence_in(use, task.pointers if steps[0] == steps[1] else (), failed_check):
            self._evidence(task, found, steps[1])
        if use.cancelled:
            return False
        summary = summarize_call(use, self._secrets, check)
        row = journal_row(use, summary, root, self._secrets, task.session, (call.started, task.active))
        self._journal.calls.add(row._replace(step_before=steps[0], step_after=steps[1]), check)
        if steps[1] > steps[0]:
            self._journal.spend.assign(task.name, steps[1])
        return summary.writes

    def _check(self, use: ToolUse, folder: str | None, step: int) -> CheckRun | None:
        command = command_of(use.tool, use.input)
        if not command or not (candidate := recognize_tests(parse(command), self._declared, use.result)):
            return None
        status = use.exit_status if use.exit_status is not None or use.failed is None else int(use.failed)
        verdict = judge_tests(candidate, status, use.result)
        if use.in_background or folder is None:
            reason = "it was started in the background" if use.in_background else "it ran outside the project"
            verdict = Outcome.UNKNOWN, reason
        excerpt = first_part(redacted_start(command, self._secrets))
        return CheckRun(step, candidate.key(folder or "."), excerpt, *verdict)

    def _evidence(self, task: Task, found: EvidenceText, step: int = 0) -> None:
        save_evidence(self._journal, task.name, found, step, self._secrets)
