"""What the API returns. Fields have the names and values of the commands' JSON, and are only ever added to."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something that a rule noticed."""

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
    """A shell command that helps."""
    cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Change:
    """One file that differs."""

    path: str
    status: str
    """`added`, `modified`, `deleted` or `renamed`."""
    old_path: str | None = None
    """Of a renamed file."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """The step that holds the files as they are now."""

    step: int
    created: bool
    """False if nothing had changed."""
    session: int
    changes: tuple[Change, ...]
    skipped: Mapping[str, str]
    """Why each file that is not stored is not."""
    findings: tuple[Finding, ...]
    """The new ones."""
    pending: bool
    """Some analysis is left, which `Project.findings` finishes."""


@dataclass(frozen=True, kw_only=True)
class TreeStep:
    """A step, measured against the goal."""

    step: int
    session: int
    parent: int | None
    distance: int | None
    """From 0, on goal, to 100."""
    off_goal: bool
    kept: float | None
    """The share of its added lines that are still there."""
    dead: bool
    reasons: tuple[str, ...]
    cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Tree:
    """The steps against the goal."""

    goal: str | None
    steps: tuple[TreeStep, ...]
    off_goal_usd: float | None
    thrown_away_usd: float | None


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
    """Files of which the step holds an older version than they then had, and why."""
    spared: tuple[str, ...]
    """Files added since, and kept for want of `delete`."""


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What a brake has learnt."""

    limit: int | None
    """None if there are too few runs. An earlier limit then stays."""
    measure: str
    runs: int
    needed: int
    """How many more good runs it takes."""
