"""What is said of a run that has reached its limit. Its length decides, and the rules about loops only explain.

The limits that have been learnt. They are in a file of the store, where the project's own files have no say.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from driftctl.model.agent_events import SIGNATURE
from driftctl.model.calls import Run
from driftctl.model.runs import Limit, LimitSource, Measure
from driftctl.storage.guard_state import LIMITS
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError

_STOPPED = "The run is stopped: it has reached "
_NO_LOOP = "The loop rules saw no repetition, so it may just be long"
_PREAMBLE = 300
"""Characters that a client may put before the reason for a refusal."""


def amount(count: int, measure: Measure) -> str:
    return f"{count:,} {measure[:-1] if count == 1 else measure}"


def named(limit: Limit, allowed: int) -> str:
    size = amount(limit.length, limit.measure)
    whose = f"budget of {size}" if limit.source is LimitSource.BUDGET else f"limit of {size}"
    basis = f", learnt from {limit.runs:,} good run{'s' * (limit.runs != 1)}" if limit.runs else ""
    if allowed > limit.length:
        return f"the {amount(allowed, limit.measure)} that it was allowed, past its {whose}"
    return f"its {whose}{basis}"


def fact(limit: Limit, allowed: int, loop: str | None) -> str:
    """It follows "the run has reached"."""
    return f"{named(limit, allowed)}. {f'Along the way, {loop}' if loop else _NO_LOOP}"


def stop(reached: str) -> str:
    return f"{_STOPPED}{reached}."


def question(reached: str, next_time: int, measure: Measure) -> str:
    return f"The run has reached {reached}. Let it go on? You would be asked again after {amount(next_time, measure)}."


def was_stopped(run: Run) -> bool:
    """Whether a saved run shows the brake's refusal. A call that merely prints those words did not fail."""
    words = SIGNATURE + _STOPPED
    return any((it.cancelled or it.failed) and words in it.result[: _PREAMBLE + len(words)] for it in run.calls)


ANY_CLIENT = "*"

Limits = Mapping[str, Limit]
"""By client."""


class DamagedLimits(DriftError):
    pass


def in_force(limits: Limits, client: str, budget: int) -> Limit | None:
    return limits.get(client) or limits.get(ANY_CLIENT) or (Limit(budget) if budget else None)


def read(folder: Path) -> Limits:
    try:
        return {client: _limit(facts) for client, facts in json.loads((folder / LIMITS).read_bytes()).items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise DamagedLimits(
            f"{folder / LIMITS} is damaged, so no learnt limit holds. `driftctl guard calibrate` replaces it."
        ) from None


def write(folder: Path, limits: Limits) -> None:
    if limits:
        facts = {client: it._asdict() for client, it in limits.items()}
        atomic_write.write_atomic(folder / LIMITS, json.dumps(facts, indent=2).encode() + b"\n")
    elif os.path.lexists(folder / LIMITS):
        os.unlink(folder / LIMITS)


def _limit(facts: Mapping[str, Any]) -> Limit:
    if type(length := facts["length"]) is not int or length < 0:
        raise ValueError
    confidence = None if facts["confidence"] is None else float(facts["confidence"])
    basis = (LimitSource(facts["source"]), int(facts["runs"]), float(facts["alpha"]), confidence, float(facts["time"]))
    return Limit(length, Measure(facts["measure"]), *basis)
