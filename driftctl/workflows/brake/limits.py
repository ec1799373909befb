"""The limits that have been learnt. They are in a file of the store, where the project's own files have no say."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from driftctl.model.errors import DriftError
from driftctl.model.limits import Limit, Measure, Source
from driftctl.snapshots import durable
from driftctl.workflows.live.switches import LIMITS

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
        durable.replace_file(folder / LIMITS, json.dumps(facts, indent=2).encode() + b"\n")
    elif os.path.lexists(folder / LIMITS):
        os.unlink(folder / LIMITS)


def _limit(facts: Mapping[str, Any]) -> Limit:
    if type(length := facts["length"]) is not int or length < 0:
        raise ValueError
    confidence = None if facts["confidence"] is None else float(facts["confidence"])
    basis = (Source(facts["source"]), int(facts["runs"]), float(facts["alpha"]), confidence, float(facts["time"]))
    return Limit(length, Measure(facts["measure"]), *basis)
