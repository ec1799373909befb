"""Which steps belong to which prompt, and which call made each step."""

from collections.abc import Iterable, Iterator, Sequence

from driftctl.model.agent_events import Actor
from driftctl.model.prompts import Prompt, PromptCall, PromptRecord, Spend
from driftctl.project.code_changes import has_code_change
from driftctl.project.project import Project
from driftctl.system.errors import DriftError
from driftctl.text.redaction import redact_stored

NO_PROMPTS = "none is recorded yet. An agent's hooks, the proxy and `snapshot --request` record them."


def prompts_of_steps(project: Project, steps: Iterable[int]) -> dict[int, int]:
    """Return each step's prompt. The baseline, set-up, and what the user, git or a restore did belong to none."""
    if not project.journal.prompts.last_number():
        return {}
    return project.journal.prompts.owners(project.index.steps.edits(steps))


def records_of(project: Project, prompts: Sequence[Prompt]) -> list[PromptRecord]:
    # Each prompt takes a dozen small queries, and each would lock its database on its own.
    with project.journal.db.reading(), project.index.db.reading():
        return _records_of(project, prompts)


def _records_of(project: Project, prompts: Sequence[Prompt]) -> list[PromptRecord]:
    journal, spans = project.journal, [_span(project, it) for it in prompts]
    owners = prompts_of_steps(project, set[int]().union(*spans))
    spend = journal.spend.by_prompt([it.number for it in prompts])
    records = [
        PromptRecord(
            prompt._replace(text=redact_stored(prompt.text)),
            [step for step in span if owners.get(step) == prompt.number],
            journal.calls.checks_of_prompt(prompt.number),
            spend.get(prompt.number, Spend()),
            is_pruned=project.index.steps.count_unpruned(span) < len(span) or not journal.has_session(prompt.session),
        )
        for prompt, span in zip(prompts, spans, strict=True)
    ]
    by_checks = journal.calls.steps_made_by_test_runs()
    return [it._replace(is_outdated=_changed_code_after_checks(project, it, by_checks)) for it in records]


def _changed_code_after_checks(project: Project, record: PromptRecord, by_checks: set[int]) -> bool:
    checked, step_table = max((it.step for it in record.final_checks), default=0), project.index.steps
    if not step_table.commit(checked) or not (later := [it for it in record.steps if it > checked]):
        return False
    paths = (it.path for step in later for it in step_table.changes(step))
    return has_code_change(project, checked, later[-1], paths, by_checks)


def numbered_prompt(project: Project, number: int) -> PromptRecord:
    if not (prompt := project.journal.prompts.get(number)):
        last = project.journal.prompts.last_number()
        known = f"the prompts run from 1 to {last}. See `driftctl prompts`." if last else NO_PROMPTS
        raise DriftError(f"There is no prompt {number}: {known}")
    return records_of(project, [prompt])[0]


def newest_first(project: Project, batch_size: int = 20) -> Iterator[list[Prompt]]:
    """Yield the prompts in batches, so that a search for the latest few does not read them all."""
    number = project.journal.prompts.last_number() + 1
    while batch := project.journal.prompts.before(number, batch_size):
        yield batch
        number = batch[-1].number


def calls_of_steps(project: Project, steps: Sequence[int]) -> dict[int, PromptCall]:
    """Return the call that made each step. Of calls that overlap, that is the first to end."""
    journal, made_by = project.journal, {}
    calls = journal.calls.around_steps(min(steps), max(steps)) if steps else []
    rows = {it.number: it for it in project.index.steps.rows(steps) if it.actor != Actor.USER} if calls else {}
    tasks = {session: journal.task_of(session) for session in {it.session for it in rows.values()}}
    for call in calls:
        for step in range(call.step_before + 1, call.step_after + 1):
            if step in rows and step not in made_by and tasks[rows[step].session] in (None, call.task):
                made_by[step] = call
    return made_by


def _span(project: Project, prompt: Prompt) -> range:
    """Return the steps from a prompt until its task's next one, or until the task was last heard of."""
    journal, end = project.journal, project.journal.prompts.next_step(prompt)
    if end is None:
        own = project.index.steps.last_in_sessions(journal.sessions_of(prompt.task, prompt.session))
        end = max(own, journal.calls.last_step(prompt.number))
    return range(prompt.step + 1, end + 1)
