"""The goal, and the work that is measured against it."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from driftctl.model.calls import Outcome
from driftctl.model.findings import Kind
from driftctl.model.prompts import PromptRecord, Spend
from driftctl.model.steps import Cause


@dataclass(frozen=True)
class ChecklistItem:
    text: str
    done: bool


@dataclass(frozen=True)
class Goal:
    text: str
    source: str
    requirements: tuple[ChecklistItem, ...] = ()
    scope: tuple[str, ...] = ()
    done_when: tuple[str, ...] = ()
    not_part: tuple[str, ...] = ()
    is_from_request: bool = False
    """Whether this is only a prompt, because no goal was set or written."""

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0]


class FileWork(NamedTuple):
    """A summary of what one step did to one file. The index stores it with `marshal`, so its values must be plain."""

    path: str
    status: str
    added: int
    removed: int
    words: Mapping[str, int]
    """The stems in the changed lines with their counts, most frequent first."""
    names: Sequence[str]
    """The identifiers in the changed lines. Those that were only added or only removed come first."""
    telling: int
    """How many of `names` were only added or only removed."""
    functions: Sequence[tuple[str, str]]
    """The change type and name of each changed function."""
    own: bool
    """Whether the file is first-party, rather than data or a tool's output."""

    @property
    def size(self) -> int:
        return self.added + self.removed


class StepWork(NamedTuple):
    step: int
    session: int
    cause: Cause
    files: Sequence[FileWork]
    """Only the files that an author changed, not those changed by git or a restore."""
    added: int
    alive: int
    last_loss: int | None
    """The latest step that removed one of its lines."""


class Asked(NamedTuple):
    """How well a prompt's changes to one file match what was asked for."""

    closeness: float
    """From 0 to 1, relative to the best-supported file of the prompt."""
    reason: str
    is_direct: bool
    """Whether the evidence itself supports it, and not only other work."""


@dataclass(frozen=True)
class PromptContext:
    """What the journal adds to some steps."""

    prompts: Mapping[int, int] = field(default_factory=dict)
    """The prompt that each step is measured against."""
    asked: Mapping[int, Mapping[str, Asked]] = field(default_factory=dict)
    """By prompt and path. A prompt with no verdict is missing."""
    by_user: Set[int] = frozenset()
    by_tools: Set[int] = frozenset()
    """The steps that a formatter, a code generator or a package manager made."""


class Node(NamedTuple):
    """A step in the tree."""

    work: StepWork
    parent: int | None
    distance: int | None
    """None if there is no verdict, which does not mean on goal."""
    off_goal: bool
    reasons: tuple[str, ...]
    cost_usd: float | None = None
    branch: int | None = None
    """For an off-goal step, the first step of its branch."""
    requirements: tuple[int, ...] = ()
    """The numbers of the goal's requirements that the step served, counted from 1."""
    check: Outcome | None = None
    """The outcome of the checks that ran on this step's files."""
    warnings: tuple[Kind, ...] = ()
    """The kinds of the step's open warnings and errors."""
    prompt: int | None = None

    @property
    def step(self) -> int:
        return self.work.step

    @property
    def kept(self) -> float | None:
        return self.work.alive / self.work.added if self.work.added else None

    @property
    def dead(self) -> bool:
        return bool(self.work.added) and not self.work.alive


@dataclass(frozen=True)
class Tree:
    goal: Goal | None
    nodes: Sequence[Node]
    branch_names: Mapping[int, str] = field(default_factory=dict)
    """Keyed by each branch's first step."""
    requirements: Sequence[tuple[ChecklistItem, Sequence[int]]] = ()
    """Each requirement of the goal, with the steps that served it and are not dead."""
    last_green: int | None = None
    spend: Spend = field(default_factory=Spend)
    """All that was spent on the selected prompt or session, or else in the project."""
    prompts: Sequence[PromptRecord] = ()
    """Those that own the steps."""
    earlier_steps: int = 0
    """If the tree shows only the end of its selection, the number of steps before that."""

    @property
    def is_measured(self) -> bool:
        return bool(self.goal or self.prompts)

    @cached_property
    def branches(self) -> Mapping[int, Sequence[int]]:
        """The steps of each branch, keyed by its first step."""
        branches: dict[int, list[int]] = {}
        for node in self.nodes:
            if node.branch:
                branches.setdefault(node.branch, []).append(node.step)
        return branches

    @property
    def off_goal_usd(self) -> float | None:
        return self._total_cost([node for node in self.nodes if node.off_goal]) if self.is_measured else None

    @property
    def thrown_away_usd(self) -> float | None:
        return self._total_cost([node for node in self.nodes if node.dead])

    def _total_cost(self, nodes: Sequence[Node]) -> float | None:
        """Return the total cost of the nodes, or None if it is unknown."""
        if all(node.cost_usd is None for node in nodes or self.nodes):
            return None
        return round(sum(node.cost_usd or 0.0 for node in nodes), 6)
