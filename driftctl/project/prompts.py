"""Which steps belong to which prompt, and which call made each step."""

from collections.abc import Iterable, Sequence

from driftctl.model.agent_events import Actor
from driftctl.model.prompts import Prompt, PromptCall
from driftctl.model.steps import Cause
from driftctl.project.project import Project


def prompts_of_steps(project: Project, steps: Iterable[int]) -> dict[int, int]:
    """Return each step's prompt. The baseline, set-up, and what the user, git or a restore did belong to none."""
    if not project.journal.prompts.last_number():
        return {}
    rows = project.index.steps.rows(steps)
    return project.journal.prompts.owners(it for it in rows if it.cause is Cause.EDIT and it.actor != Actor.USER)


def steps_of_prompts(project: Project, prompts: Sequence[Prompt]) -> dict[int, list[int]]:
    steps: dict[int, list[int]] = {it.number: [] for it in prompts}
    candidates = {step for prompt in prompts for step in _span(project, prompt)}
    for step, number in sorted(prompts_of_steps(project, candidates).items()):
        if number in steps:
            steps[number].append(step)
    return steps


def is_pruned(project: Project, prompt: Prompt) -> bool:
    """Whether steps that may have been the prompt's are gone, or were merged with earlier ones."""
    span = _span(project, prompt)
    rows = project.index.steps.rows(span)
    has_session = prompt.session in project.journal.sessions_of(prompt.task, prompt.session)
    return not has_session or len(rows) < len(span) or any(it.cause is Cause.PRUNED for it in rows)


def calls_of_steps(project: Project, steps: Sequence[int]) -> dict[int, PromptCall]:
    """Return the call that made each step. Of calls that overlap, that is the first to end."""
    journal, made_by = project.journal, {}
    rows = {it.number: it for it in project.index.steps.rows(steps) if it.actor != Actor.USER}
    tasks = {session: journal.task_of(session) for session in {it.session for it in rows.values()}}
    for call in journal.calls.around_steps(min(rows), max(rows)) if rows else ():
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
