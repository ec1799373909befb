"""What the API returns. Fields have the names and values of the commands' JSON, and are only ever added to."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A problem that a rule detected."""

    id: str
    kind: str
    severity: str
    """`note`, `warning` or `error`."""
    state: str
    """`open`, `resolved` or `dismissed`."""
    confidence: str
    """`high` or `low`."""
    step: int | None
    session: int | None
    related_steps: tuple[int, ...]
    path: str | None
    function: str | None
    line: int | None
    message: str
    command: str | None
    """A shell command to inspect or fix the problem."""
    cost_usd: float | None
    prompt: int | None = None


@dataclass(frozen=True, kw_only=True)
class Change:
    """One file that differs."""

    path: str
    status: str
    """`added`, `modified`, `deleted` or `renamed`."""
    old_path: str | None = None
    """The earlier path of a renamed file."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """The step that holds the files as they are now."""

    step: int
    created: bool
    """False if nothing had changed."""
    session: int
    changes: tuple[Change, ...]
    skipped: Mapping[str, str]
    """The reason why each skipped file was not stored."""
    findings: tuple[Finding, ...]
    """The findings that are new with this snapshot."""
    pending: bool
    """True if the analysis is unfinished. `Project.findings` finishes it."""


@dataclass(frozen=True, kw_only=True)
class TreeStep:
    """A step, measured against the goal."""

    step: int
    session: int
    parent: int | None
    distance: int | None
    """From 0, on goal, to 100. None if there is no verdict."""
    off_goal: bool
    kept: float | None
    """The share of its added lines that are still there."""
    dead: bool
    reasons: tuple[str, ...]
    cost_usd: float | None
    prompt: int | None = None


@dataclass(frozen=True, kw_only=True)
class Tree:
    """The steps, measured against the goal."""

    goal: str | None
    steps: tuple[TreeStep, ...]
    off_goal_usd: float | None
    thrown_away_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Check:
    """A run of a test, lint or build command."""

    command: str
    outcome: str
    """`pass`, `fail` or `unknown`."""


@dataclass(frozen=True, kw_only=True)
class Call:
    """One use of a tool."""

    tool: str
    summary: str
    outcome: str
    step: int | None


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """One request, and the work that was done for it."""

    prompt: int
    session: int
    task: str | None
    client: str | None
    time: str
    """In ISO 8601, in UTC."""
    text: str
    steps: tuple[int, ...]
    files: tuple[str, ...]
    """Those of its net change."""
    added: int
    removed: int
    checks: tuple[Check, ...]
    findings: tuple[str, ...]
    """The ids of its open findings."""
    cost_usd: float | None
    tokens: int | None
    pruned: bool
    calls: tuple[Call, ...] = ()
    reply: str | None = None
    """The agent's closing message. Only `Project.prompt` fills in this and `calls`."""


@dataclass(frozen=True, kw_only=True)
class BlamedLine:
    """A line of a file, and what last changed its text."""

    line: int
    text: str
    step: int | None
    """None for an edit on disk that no step has recorded."""
    prompt: int | None
    actor: str | None


@dataclass(frozen=True, kw_only=True)
class Match:
    """A line that some steps had in a file."""

    path: str
    text: str
    first_step: int
    last_step: int
    present: bool
    """Whether the project's last step has it."""


@dataclass(frozen=True, kw_only=True)
class BrokenImport:
    """A line that refers to a module or a name which a restore took away."""

    path: str
    line: int
    module: str
    """As the import spells it. Empty for a name from the same file or Go package."""
    name: str | None
    """None if the whole module is missing."""
    origin: str
    """The file that had it."""


@dataclass(frozen=True, kw_only=True)
class Restoration:
    """What a restore wrote, or in a dry run would write."""

    source: int
    step: int | None
    """The step that records it. None if nothing was written."""
    backup: int | None
    """The step that holds the files as they were just before."""
    changes: tuple[Change, ...]
    stale: Mapping[str, str]
    """The files that the step skipped, so that it holds an older version of them, each with the reason."""
    spared: tuple[str, ...]
    """The files added since the step, which were kept because `delete` was not set or they may have existed then."""
    replaced: str | None = None
    """The qualified name of the function that a restored function replaced."""
    broken_imports: tuple[BrokenImport, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The result of calibrating a brake."""

    limit: int | None
    """None if there are too few runs. An earlier limit then stays."""
    measure: str
    runs: int
    needed: int
    """How many more good runs are needed."""
