"""The steps measured against the goal, with what they cost, how their checks came out and what they raised."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from driftctl.drift.analyzer import catch_up
from driftctl.drift.findings import with_cost_and_state
from driftctl.drift.goal.tree import grow
from driftctl.drift.goal_timeline import Goals
from driftctl.drift.search_indexer import flush_search_index
from driftctl.model.calls import Outcome
from driftctl.model.findings import FindingState, Kind, Severity
from driftctl.model.goal import Goal, Node, StepWork, Tree
from driftctl.model.steps import Spend
from driftctl.project.log import sessions
from driftctl.project.project import Project
from driftctl.source.keywords import name_term, word_term
from driftctl.storage.index.search import SearchIndex


def tree(project: Project, *, session: int | None = None, everything: bool = False) -> Tree:
    """By default, the steps that the current goal applies to. A step has the same distance whichever are shown."""
    sessions(project, only=session)
    catch_up(project)
    with project.locked(), project.index.db.transaction():
        flush_search_index(project.index.search, project.sources)
    goals = Goals(project)
    steps = project.index.blame.work(1, project.last_step())

    def title_at(work: StepWork) -> str | None:
        """Ticking a requirement, or adding one, does not make it another goal."""
        return it.title if (it := goals.at(work.step, work.session)) else None

    goal, shown = goals.current(), steps
    if session is not None:
        shown = [work for work in steps if work.session == session]
        goal = goals.at(shown[-1].step, session) if shown else goal
    elif goal and not everything:
        shown = [work for work in steps if title_at(work) == goal.title]
    titles = set(map(title_at, shown))
    measured = [work for work in steps if title_at(work) in titles]
    rarity = _Rarity(project.index.search)
    grown = grow(goal, measured, lambda work: goals.at(work.step, work.session), rarity, project.settings)
    return _annotated(project, grown, {work.step for work in shown})


def latest_nodes(project: Project, goal: Goal, first: int) -> Sequence[Node]:
    """The analysed steps from the first on, measured among themselves, at a cost that does not grow with history."""
    with project.locked(), project.index.db.transaction():
        flush_search_index(project.index.search, project.sources)
    steps = project.index.blame.work(first, project.last_step())
    return grow(goal, steps, lambda _: goal, _Rarity(project.index.search), project.settings).nodes


def _annotated(project: Project, grown: Tree, shown: set[int]) -> Tree:
    spend, checks = project.journal.spend(), project.journal.calls.outcomes_by_step()
    warnings: dict[int, dict[Kind, None]] = defaultdict(dict)
    first = min(shown, default=0)
    for finding in with_cost_and_state(
        project, [*project.index.findings.since(first), *project.journal.guard_findings.since(first)]
    ):
        if finding.state is FindingState.OPEN and finding.severity is not Severity.NOTE:
            warnings[finding.step][finding.kind] = None
    nodes = [
        replace(
            it, cost_usd=spend.get(it.step, Spend()).usd, check=checks.get(it.step), warnings=tuple(warnings[it.step])
        )
        for it in grown.nodes
        if it.step in shown
    ]
    passed = (it.step for it in project.journal.calls.checks() if it.outcome is Outcome.PASS)
    return replace(grown, nodes=nodes, last_green=max(passed, default=None))


class _Rarity:
    def __init__(self, survey: SearchIndex) -> None:
        self._survey = survey
        self._files = survey.count()
        self._known: dict[str, float] = {}

    def of_word(self, stem: str) -> float:
        return self._of(word_term(stem))

    def of_name(self, name: str) -> float:
        return self._of(name_term(name))

    def _of(self, term: str) -> float:
        if term not in self._known:
            # Ten imagined files that lack the term keep a small project from making every word common.
            files = self._files + 10
            self._known[term] = math.log(files / max(1, self._survey.document_frequency(term))) / math.log(files)
        return self._known[term]
