"""Reads from the journal what was asked for, and measures each prompt's steps against it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from driftctl.drift.goal.asked_for import measure_prompts
from driftctl.drift.goal.distance import Rarity
from driftctl.model.agent_events import Actor
from driftctl.model.goal import Asked, PromptContext, StepWork
from driftctl.model.prompts import Evidence, EvidenceSource, Prompt, PromptEvidence, Terms
from driftctl.model.steps import Cause
from driftctl.project.project import Project
from driftctl.project.prompts import calls_of_steps
from driftctl.text.prompt_wording import is_refusal, is_substantive, without_ruled_out
from driftctl.text.terms import terms_in
from driftctl.toolcalls.generators import runs_generator

_last_measured: list[tuple[object, dict[int, dict[str, Asked]]]] = []


def prompt_context(
    project: Project,
    steps: Sequence[StepWork],
    step_prompts: Mapping[int, int],
    prompts: Sequence[Prompt],
    rarity: Rarity,
    rarity_key: object = None,
) -> PromptContext:
    """Measure those of the steps that were made for `prompts`. Each builds on the earlier ones of its task.

    `rarity_key` must change whenever `rarity` does. With it, a process that is asked the same again reuses its answer.
    """
    settings, edits = project.settings, [it for it in steps if it.cause is Cause.EDIT]
    numbers = [it.step for it in edits]
    actors = {it.number: it.actor for it in project.index.steps.rows(numbers)}
    by_user = {step for step, actor in actors.items() if actor == Actor.USER}
    # A script may give its request with the step that it describes. That step has no prompt, but is measured by it.
    owners = {it.step: it.number for it in reversed(prompts) if it.step not in by_user}
    owners |= step_prompts
    # A script's request says nothing about a later session.
    sessions = {it.number: it.session for it in prompts}
    owners = {
        it.step: prompt
        for it in edits
        if (prompt := owners.get(it.step)) and (sessions.get(prompt) == it.session or actors[it.step] == Actor.AGENT)
    }
    work: dict[int, list[StepWork]] = defaultdict(list)
    for step in (it for it in edits if it.step in owners):
        files = [it for it in step.files if not settings.is_goal_or_plan(it.path)]
        work[owners[step.step]].append(step if len(files) == len(step.files) else step._replace(files=files))
    requests, off_closeness = list(_requests(project, prompts)), 1 - settings.goal_off_distance / 100
    inputs = rarity_key, off_closeness, requests, work
    if (asked := next((result for key, result in _last_measured[:] if key == inputs), None)) is None:
        asked = measure_prompts(requests, work, rarity, off_closeness)
        if rarity_key:
            _last_measured[:] = [(inputs, asked)]
    by_tools = {step for step, call in calls_of_steps(project, numbers).items() if runs_generator(call.summary)}
    return PromptContext(owners, asked, by_user, by_tools)


def _requests(project: Project, prompts: Sequence[Prompt]) -> Iterator[PromptEvidence]:
    """The journal holds the terms of a prompt or a reply only if it does not hold the whole text."""
    proposals: dict[str | None, list[Evidence]] = {}
    for prompt in prompts:
        stored = project.journal.evidence.of_prompt(prompt.number)
        asked, replied, substantive, refusal = _wording(prompt.text, prompt.reply)
        evidence = [it for it in stored if it.source is not EvidenceSource.PROPOSAL]
        if all(it.source is not EvidenceSource.PROMPT for it in stored):
            evidence.insert(0, Evidence(EvidenceSource.PROMPT, asked))
        if any(it.source is EvidenceSource.ANSWER for it in stored):  # The user refused a plan, and said how to go on.
            plans = (it for it in stored if it.source is EvidenceSource.PROPOSAL and it.step)
            evidence += (it._replace(source=EvidenceSource.REFERENCE, label="the proposed plan") for it in plans)
        evidence += proposals.get(prompt.task, ())
        yield PromptEvidence(prompt.number, prompt.task, evidence, substantive, refusal)
        proposals[prompt.task] = [it._replace(step=0) for it in stored if it.source is EvidenceSource.PROPOSAL]
        if prompt.reply:
            proposals[prompt.task].append(Evidence(EvidenceSource.PROPOSAL, replied))


@lru_cache(maxsize=256)
def _wording(text: str, reply: str | None) -> tuple[Terms, Terms, bool, bool]:
    return terms_in(without_ruled_out(text)), terms_in(reply or ""), is_substantive(text), is_refusal(text)
