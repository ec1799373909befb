"""Builds a project's goal tree, with each step's distance, cost, check outcome and warnings."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from driftctl.drift.analyzer import catch_up
from driftctl.drift.findings import selected_spend, with_cost_and_state
from driftctl.drift.goal.distance import Rarity
from driftctl.drift.goal.tree import lay_out_tree
from driftctl.drift.goal_timeline import GoalTimeline
from driftctl.drift.prompt_context import prompt_context
from driftctl.drift.search_indexer import flush_search_index
from driftctl.model.calls import Outcome
from driftctl.model.findings import FindingState, Kind, Severity
from driftctl.model.goal import Goal, Node, StepWork, Tree
from driftctl.model.prompts import PromptRecord, Spend
from driftctl.project.log import sessions
from driftctl.project.project import Project
from driftctl.project.prompts import prompts_of_steps, records_of
from driftctl.system.errors import Busy

_CONTEXT_STEPS, _CONTEXT_PROMPTS = 20, 8


def build_goal_tree(
    project: Project, *, session: int | None = None, prompt: PromptRecord | None = None, everything: bool = False
) -> Tree:
    """By default, show the steps that the current goal applies to. A step's distance is the same in any selection."""
    sessions(project, only=session)  # Raises an error for an unknown session.
    catch_up(project)
    rarity, goals = _index_rarity(project), GoalTimeline(project)
    steps = project.index.blame.work(1, project.last_step())

    def title_at(work: StepWork) -> str | None:
        """Goals are compared by title, so that ticking or adding a requirement does not make a new goal."""
        return goal.title if (goal := goals.at(work.step, work.session)) else None

    goal, shown = goals.current(), steps
    if prompt:
        shown = [work for work in steps if work.step in prompt.steps]
        goal = goals.at(prompt.prompt.step + 1, prompt.prompt.session)
    elif session is not None:
        shown = [work for work in steps if work.session == session]
        goal = goals.at(shown[-1].step, session) if shown else goal
    elif goal and not everything:
        shown = [work for work in steps if title_at(work) == goal.title]
    titles, numbers = set(map(title_at, shown)), {work.step for work in shown}
    tasks = set(map(project.journal.task_of, {work.session for work in shown}))
    owners = prompts_of_steps(project, numbers)
    prompts, wanted = project.journal.prompts.all(), set(owners.values())
    owning = [it for it in prompts if it.number in wanted]
    tasks.update(it.task for it in owning)
    context = prompt_context(project, steps, [it for it in prompts if it.task in tasks], rarity)
    # All the steps of a prompt are laid out, so that its branches are the same in any selection.
    measured = [work for work in steps if title_at(work) in titles or context.prompts.get(work.step) in wanted]
    full_tree = lay_out_tree(
        goal, measured, lambda it: goals.at(it.step, it.session), context, rarity, project.settings
    )
    tree = _annotate(project, full_tree, numbers, owners)
    return replace(tree, spend=selected_spend(project, session, prompt), prompts=records_of(project, owning))


def latest_nodes(project: Project, goal: Goal, task: str, first: int) -> Sequence[Node]:
    """Return nodes for the analyzed steps from `first` on. Only a little before it is read, to bound the time."""
    rarity, steps = _index_rarity(project), project.index.blame.work(first - _CONTEXT_STEPS, project.last_step())
    context = prompt_context(project, steps, project.journal.prompts.of_task(task, _CONTEXT_PROMPTS), rarity)
    nodes = lay_out_tree(goal, steps, lambda _: goal, context, rarity, project.settings).nodes
    return [it for it in nodes if it.step >= first]


def _annotate(project: Project, full_tree: Tree, shown: set[int], owners: Mapping[int, int]) -> Tree:
    """Keep only the steps in `shown`, and add their costs, check outcomes and warnings."""
    spend, checks = project.journal.spend.by_step(), project.journal.calls.outcomes_by_step()
    warnings: dict[int, dict[Kind, None]] = defaultdict(dict)
    first = min(shown, default=0)
    findings = [*project.index.findings.since(first), *project.journal.guard_findings.since(first)]
    for finding in with_cost_and_state(project, findings):
        if finding.state is FindingState.OPEN and finding.severity is not Severity.NOTE:
            warnings[finding.step][finding.kind] = None
    nodes = [
        replace(
            node,
            prompt=owners.get(n),
            cost_usd=spend.get(n, Spend()).usd,
            check=checks.get(n),
            warnings=tuple(warnings[n]),
        )
        for node in full_tree.nodes
        if (n := node.step) in shown
    ]
    passed = (it.step for it in project.journal.calls.test_runs() if it.outcome is Outcome.PASS)
    return replace(full_tree, nodes=nodes, last_green=max(passed, default=None))


def _index_rarity(project: Project) -> Rarity:
    search = project.index.search
    if search.count_stale():
        timeout = 0 if project.is_time_limited else project.lock_timeout
        with suppress(Busy), project.analyzing(timeout), project.index.analysis.transaction():
            flush_search_index(search, project.sources)
    # Count ten extra files without the term, or every word of a small project would be common.
    files = search.file_count() + 10
    return cache(lambda term: math.log(files / max(1, search.document_frequency(term))) / math.log(files))
