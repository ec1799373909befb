"""The goal, and the work that is measured against it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from driftctl.model.calls import Outcome
from driftctl.model.findings import Kind
from driftctl.model.steps import Cause


@dataclass(frozen=True)
class Item:
    """A line of a checklist."""

    text: str
    done: bool


@dataclass(frozen=True)
class Goal:
    text: str
    source: str
    requirements: tuple[Item, ...] = ()
    scope: tuple[str, ...] = ()
    done_when: tuple[str, ...] = ()
    not_part: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0]


@dataclass(frozen=True)
class FileWork:
    """What one step did to one file, boiled down to words."""

    path: str
    status: str
    added: int
    removed: int
    words: Mapping[str, int]
    """Stems in the changed lines, with their counts."""
    names: Sequence[str]
    """Identifiers in the changed lines. Those that only came or only went are first."""
    telling: int
    """How many of the names only came or only went."""
    functions: Sequence[tuple[str, str]]
    """The fate and name of each changed function."""
    own: bool
    """The project's own writing, rather than data or a tool's output."""

    @property
    def size(self) -> int:
        return self.added + self.removed


@dataclass(frozen=True)
class StepWork:
    step: int
    session: int
    cause: Cause
    files: Sequence[FileWork]
    """Only what an author changed."""
    added: int
    alive: int
    last_loss: int | None
    """The latest step that removed one of its lines."""


@dataclass(frozen=True)
class Node:
    """A step in the tree."""

    work: StepWork
    parent: int | None
    distance: int | None
    off_goal: bool
    reasons: tuple[str, ...]
    cost_usd: float | None = None
    branch: int | None = None
    """For an off-goal step, the first step of its branch."""
    requirements: tuple[int, ...] = ()
    """Those of its goal's requirements that it served, from 1."""
    check: Outcome | None = None
    """How the checks came out on this step's files."""
    warnings: tuple[Kind, ...] = ()
    """Its open findings above a note."""

    @property
    def step(self) -> int:
        return self.work.step

    @property
    def kept(self) -> float | None:
        return self.work.alive / self.work.added if self.work.added else None

    @property
    def dead(self) -> bool:
        return self.kept == 0


@dataclass(frozen=True)
class Tree:
    goal: Goal | None
    nodes: Sequence[Node]
    branch_names: Mapping[int, str] = field(default_factory=dict)
    """By each branch's first step."""
    requirements: Sequence[tuple[Item, Sequence[int]]] = ()
    """Each requirement of the goal, with the steps that served it and are not dead."""
    last_green: int | None = None

    @cached_property
    def branches(self) -> Mapping[int, Sequence[int]]:
        """The steps of each, by its first."""
        found: dict[int, list[int]] = {}
        for node in self.nodes:
            if node.branch:
                found.setdefault(node.branch, []).append(node.step)
        return found

    @property
    def off_goal_usd(self) -> float | None:
        return self._spend([node for node in self.nodes if node.off_goal]) if self.goal else None

    @property
    def thrown_away_usd(self) -> float | None:
        return self._spend([node for node in self.nodes if node.dead])

    def _spend(self, chosen: Sequence[Node]) -> float | None:
        """Zero only if it is known that nothing was spent on them."""
        if all(node.cost_usd is None for node in chosen or self.nodes):
            return None
        return round(sum(node.cost_usd or 0.0 for node in chosen), 6)
