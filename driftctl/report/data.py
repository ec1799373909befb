"""Collects the data of a report, limited to a size that a browser opens quickly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from driftctl.drift.goal_timeline import GoalTimeline
from driftctl.project.project import Project
from driftctl.report.diffs import MAX_CHANGE_DIFF
from driftctl.report.links import Links
from driftctl.report.prompt_list import PromptPage, PromptQuery, prompt_page
from driftctl.report.prompt_story import MAX_CALLS, PromptStory, prompt_story
from driftctl.report.steps import ReportedStep, StepFilter, Timeline, build_timeline, with_diffs

MAX_STEPS, MAX_PROMPTS = 2000, 1000
MAX_TOTAL_CALLS = 20_000
MAX_TOTAL_DIFF = 3_000_000
"""The characters of all steps' diffs, and again of all prompts'. They share them, so that none crowds out the rest."""

_Item = TypeVar("_Item")
_WithDiffs = TypeVar("_WithDiffs", ReportedStep, PromptStory)


@dataclass(frozen=True)
class Report:
    name: str
    links: Links
    prompts: PromptPage
    stories: Sequence[PromptStory]
    timeline: Timeline


def build_report(project: Project, step_filter: StepFilter) -> Report:
    prompts = prompt_page(project, PromptQuery(MAX_PROMPTS, step_filter.session, step_filter.prompt))
    goal = GoalTimeline(project).current()
    if not goal or goal.is_from_request:  # Each prompt is its own goal, so no step is under an earlier one.
        step_filter = step_filter._replace(everything=True)
    timeline = build_timeline(project, step_filter, MAX_STEPS)
    steps = _share_budget(project, timeline.steps, lambda it, budget: with_diffs(project, it, budget))
    calls = min(MAX_CALLS, MAX_TOTAL_CALLS // max(1, len(prompts.prompts)))
    stories = _share_budget(project, prompts.prompts, lambda it, budget: prompt_story(project, it, budget, calls))
    option, numbers = project.location.store_option, {it.prompt.number for it in prompts.prompts}
    links = Links(option, option, project.is_replay, timeline.step_numbers, numbers)
    return Report(project.root.name, links, prompts, stories, replace(timeline, steps=steps))


def _share_budget(
    project: Project, items: Sequence[_Item], read: Callable[[_Item, int], _WithDiffs]
) -> list[_WithDiffs]:
    """A small item's unused share goes to the later ones, which are read most."""
    found, budget = [], MAX_TOTAL_DIFF
    for done, item in enumerate(items):
        found.append(read(item, min(MAX_CHANGE_DIFF, budget // (len(items) - done))))
        budget -= sum(diff.size for diff in found[-1].diffs)
        project.reporter.progress("Reading diffs", done + 1, len(items))
    return found
