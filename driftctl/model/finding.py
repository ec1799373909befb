"""Something a rule noticed, with its evidence and a command that helps."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from driftctl.model.kinds import Kind as Kind
from driftctl.model.kinds import Severity as Severity
from driftctl.model.paths import encode


class Standing(StrEnum):
    OPEN = "open"
    RESOLVED = "resolved"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    step: int
    message: str
    command: tuple[str, ...] = ()
    """The words after `driftctl`, or a whole git command."""
    path: str | None = None
    function: str | None = None
    line: int | None = None
    related_steps: tuple[int, ...] = ()
    confident: bool = True
    mark: str = ""
    """Tells apart findings of one kind on one step, path and function."""
    watched: tuple[str, ...] = ()
    """Paths whose change may resolve it."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """What its rule needs in order to tell that it is resolved. Plain JSON."""
    state: Standing = Standing.OPEN
    session: int = 0
    cost_usd: float | None = None

    @property
    def id(self) -> str:
        facts = (self.kind, str(self.step), self.path or "", self.function or "", self.mark)
        return hashlib.sha256(encode("\0".join(facts))).hexdigest()[:10]


def function_watch(key: str) -> str:
    """What a finding watches in place of a path, to hear of a function or of some content wherever it turns up."""
    return f"/{key}"
