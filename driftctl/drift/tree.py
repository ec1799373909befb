"""Builds a project's goal tree, with each step's distance, cost, check outcome and warnings."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from driftctl.drift.analyzer import catch_up, last_analyzed_step
from driftctl.drift.findings import selected_spend, with_cost_and_state
from driftctl.drift.goal.distance import Rarity
from driftctl.drift.goal.tree import lay_out_tree
from driftctl.drift.goal_timeline import GoalTimeline
from driftctl.drift.prompt_context import prompt_context
from driftctl.drift.search_indexer import flush_search_index
from driftctl.model.findings import FindingState, Kind, Severity
from driftctl.model.goal import Goal, Node, StepWork, Tree
from driftctl.model.prompts import PromptRecord
from driftctl.project.log import sessions
from driftctl.project.project import Project
from driftctl.project.prompts import prompts_of_steps, records_of
from driftctl.system.errors import Busy

_CONTEXT_STEPS, _CONTEXT_PROMPTS = 20, 8
_BRIEF_STEPS, _BRIEF_CONTEXT = 100, 50
"""The steps that a brief tree shows, and how many before them it reads to measure them."""


def build_goal_tree(
    project: Project,
    *,
    session: int | None = None,
    prompt: PromptRecord | None = None,
    everything: bool = False,
    brief: bool = False,
) -> Tree:
    """By default, show the steps that the current goal applies to. A step's distance is the same in any selection.

    With `brief`, and no other argument, only the end of a long history is read, so distances can differ a little.
    """
    sessions(project, only=session, latest=1)  # Raises an error for an unknown session.
    catch_up(project)
    analyzed = last_analyzed_step(project)
    rarity, goals = _index_rarity(project), GoalTimeline(project)
    is_settled = analyzed == project.last_step() and not project.index.search.count_stale()
    rarity_key = (project.index.identity, analyzed) if is_settled else None
    goal = goals.current()
    everything = everything or bool(project.is_replay and goal and goal.is_from_request)  # No session is current.
    latest = _latest_steps(project, goal) if brief and not (everything or prompt or session is not None) else []
    start = latest[0] - _BRIEF_CONTEXT if latest else 1
    steps = project.index.blame.work([*range(start, latest[0]), *latest] if latest else project.index.steps.numbers())
    goal_of = {work.step: goals.at(work.step, work.session) for work in steps}
    # Goals are compared by title, so that ticking or adding a requirement does not make a new goal.
    title_of = {step: it and it.title for step, it in goal_of.items()}
    shown = steps
    if prompt:
        own = set(prompt.steps)
        shown = [work for work in steps if work.step in own]
        goal = goals.at(prompt.prompt.step + 1, prompt.prompt.session)
    elif session is not None:
        shown = [work for work in steps if work.session == session]
        goal = goal_of[shown[-1].step] if shown else goal
    elif goal and not everything:
        shown = [work for work in steps if title_of[work.step] == goal.title]
    selected = len(shown)
    if latest:
        shown = _end_of(project, [it for it in shown if it.step >= latest[0]])
    titles, numbers = {title_of[work.step] for work in shown}, {work.step for work in shown}
    tasks = set(map(project.journal.task_of, {work.session for work in shown}))
    owners = prompts_of_steps(project, goal_of)
    wanted = {owners[step] for step in numbers & owners.keys()}
    owning = project.journal.prompts.numbered(wanted)
    tasks.update(it.task for it in owning)
    prompts = {it for task in tasks for it in project.journal.prompts.since(task, start, _CONTEXT_PROMPTS)}
    context = prompt_context(project, steps, owners, sorted(prompts.union(owning)), rarity, rarity_key)
    # All the steps of a prompt are laid out, so that its branches are the same in any selection.
    measured = [work for work in steps if title_of[work.step] in titles or context.prompts.get(work.step) in wanted]
    full_tree = lay_out_tree(goal, measured, lambda it: goal_of[it.step], context, rarity, project.settings)
    tree = _annotate(project, full_tree, numbers, owners)
    earlier = project.index.steps.count_before(shown[0].step) if 0 < len(shown) < selected else 0
    spend = selected_spend(project, session, prompt)
    return replace(tree, spend=spend, prompts=records_of(project, owning), earlier_steps=earlier)


def _latest_steps(project: Project, goal: Goal | None) -> list[int]:
    """Return the last steps that the goal may apply to, and one more. A short history is read whole, so it has none."""
    step_table, active = project.index.steps, project.journal.most_recently_active()
    if step_table.count() <= _BRIEF_STEPS + _BRIEF_CONTEXT:
        return []
    session = active.session if active and goal and goal.is_from_request else None
    return step_table.latest(_BRIEF_STEPS + 1, session) or [step_table.last()]


def _end_of(project: Project, steps: list[StepWork]) -> list[StepWork]:
    """Return the steps for a brief tree, which begins with the first step of a prompt if that is near."""
    if len(steps) <= _BRIEF_STEPS:
        return steps
    owners = prompts_of_steps(project, [it.step for it in steps[: _BRIEF_STEPS // 2]])
    cut = owners.get(steps[0].step)
    starts = (n for n, it in enumerate(steps) if cut and owners.get(it.step, cut) != cut)
    return steps[next(starts, 1) :]


def latest_nodes(project: Project, goal: Goal, task: str, first: int) -> Sequence[Node]:
    """Return nodes for the analyzed steps from `first` on. Only a little before it is read, to bound the time."""
    rarity = _index_rarity(project)
    steps = project.index.blame.work(range(first - _CONTEXT_STEPS, project.last_step() + 1))
    owners = prompts_of_steps(project, [it.step for it in steps])
    context = prompt_context(project, steps, owners, project.journal.prompts.of_task(task, _CONTEXT_PROMPTS), rarity)
    nodes = lay_out_tree(goal, steps, lambda _: goal, context, rarity, project.settings).nodes
    return [it for it in nodes if it.step >= first]


def _annotate(project: Project, full_tree: Tree, shown: set[int], owners: Mapping[int, int]) -> Tree:
    """Keep only the steps in `shown`, and add their costs, check outcomes and warnings."""
    first = min(shown, default=project.last_step())
    costs, checks = project.journal.spend.usd_by_step(shown), project.journal.calls.outcomes_by_step(first)
    warnings: dict[int, dict[Kind, None]] = defaultdict(dict)
    findings = [*project.index.findings.since(first, open_only=True), *project.journal.guard_findings.since(first)]
    for finding in with_cost_and_state(project, findings):
        if finding.state is FindingState.OPEN and finding.severity is not Severity.NOTE:
            warnings[finding.step][finding.kind] = None
    nodes = [
        node._replace(
            prompt=owners.get(n),
            cost_usd=costs.get(n),
            check=checks.get(n),
            warnings=tuple(warnings.get(n, ())),
        )
        for node in full_tree.nodes
        if (n := node.step) in shown
    ]
    passed = project.journal.calls.last_pass()
    return replace(full_tree, nodes=nodes, last_green=passed.step if passed else None)


def _index_rarity(project: Project) -> Rarity:
    search = project.index.search
    if search.count_stale():
        timeout = 0 if project.is_time_limited else project.lock_timeout
        with suppress(Busy), project.analyzing(timeout), project.index.analysis.transaction():
            flush_search_index(search, project.sources)
    # Count ten extra files without the term, or every word of a small project would be common.
    files = search.file_count() + 10
    return cache(lambda term: math.log(files / max(1, search.document_frequency(term))) / math.log(files))
