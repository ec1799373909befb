"""Finds the changes that are outside the scope of the goal that applied to them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

from driftctl.drift.analyzer import last_analyzed_step
from driftctl.drift.detectors import out_of_scope
from driftctl.drift.goal.scope import Scope
from driftctl.drift.goal_timeline import GoalTimeline
from driftctl.model.findings import Finding
from driftctl.model.goal import FileWork, StepWork
from driftctl.model.steps import Status
from driftctl.project.project import Project
from driftctl.project.prompts import prompts_of_steps
from driftctl.system.errors import Busy
from driftctl.text.phrases import shortened
from driftctl.text.prompt_wording import without_ruled_out
from driftctl.text.terms import path_keys, terms_in

_MAX_UNCACHED_STEPS = 50
_Violation = Callable[[StepWork, FileWork], str | None]


def _may_come_from_pruned_step(project: Project, path: str, before: int) -> bool:
    """Whether a pruned step may have added the file, in which case deleting it is only a cleanup."""
    steps = project.index.steps
    return any(steps.follows_gap(it.step) for it in steps.versions(path, before) if not it.change.before)


def _is_named_in_prompt(project: Project, step: int, path: str) -> bool:
    prompt = project.journal.prompts.get(prompts_of_steps(project, [step]).get(step))
    return bool(prompt and not terms_in(without_ruled_out(prompt.text)).counts.keys().isdisjoint(path_keys(path)))


def out_of_scope_findings(project: Project, first: int) -> list[Finding]:
    """Return the out-of-scope findings of the analyzed steps from `first` on."""
    goals, last, scope_of = GoalTimeline(project), project.last_step(), cache(Scope)

    def violation(work: StepWork, file: FileWork) -> str | None:
        goal = goals.at(work.step, work.session)
        if not goal or goal.is_from_request or not (goal.scope or goal.not_part):
            return None
        if item := scope_of(goal).find_exclusion(file):
            return f"matches what the goal rules out: {shortened(item)}"
        if scope_of(goal).contains(file.path) is False:
            return f"is outside the goal's scope: {shortened(', '.join(goal.scope))}"
        return None

    def unexcused(work: StepWork, file: FileWork) -> str | None:
        if project.settings.is_goal_or_plan(file.path) or not (reason := violation(work, file)):
            return None
        if file.status == Status.DELETED and _may_come_from_pruned_step(project, file.path, work.step):
            return None
        return None if _is_named_in_prompt(project, work.step, file.path) else reason

    steps: Iterable[int] = range(first, last + 1)
    if last - first > _MAX_UNCACHED_STEPS:
        paths = _violating_paths(project, key, violation) if (key := goals.scope_key()) else ()
        steps = {it for path in paths for it in project.index.steps.steps_changing(path, last + 1) if it >= first}
    return list(out_of_scope.detect(project.index.blame.work(steps), unexcused))


def _violating_paths(project: Project, key: str, violation: _Violation) -> set[str]:
    """Return the paths of all violations. The index keeps them, so each step is read once while the goals stay."""
    db, analyzed = project.index.analysis, last_analyzed_step(project)
    cached_key, through, cached = db.get("out_of_scope", ("", 0, []))
    through, paths = (through, set(cached)) if cached_key == key else (0, set())
    steps = project.index.blame.work(range(through + 1, analyzed + 1))
    paths.update(file.path for work in steps for file in work.files if violation(work, file))
    if len(steps) > _MAX_UNCACHED_STEPS:
        with suppress(Busy), project.analyzing(0):
            project.index.analysis.put("out_of_scope", (key, analyzed, sorted(paths)))
    return paths
