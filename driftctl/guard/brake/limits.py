"""The limits that calibration has learned. They are kept in the store, so that an agent's edits cannot change them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from driftctl.model.runs import Limit, LimitSource, Measure
from driftctl.storage.guard_state import LIMITS, limits_file
from driftctl.system import atomic_write
from driftctl.system.errors import DriftError

ANY_CLIENT = "*"

Limits = Mapping[str, Limit]
"""The limit for each client."""


class DamagedLimits(DriftError):
    pass


def amount(count: int, measure: Measure) -> str:
    return f"{count:,} {measure[:-1] if count == 1 else measure}"


def in_force(limits: Limits, client: str, budget: int) -> Limit | None:
    return limits.get(client) or limits.get(ANY_CLIENT) or (Limit(budget) if budget else None)


def read(store_dir: Path) -> Limits:
    file = limits_file(store_dir)
    try:
        return {client: _parse_limit(data) for client, data in json.loads(file.read_bytes()).items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise DamagedLimits(
            f"{file} is damaged, so no learnt limit applies. `driftctl guard calibrate` replaces it."
        ) from None


def write(store_dir: Path, limits: Limits) -> None:
    if limits:
        data = {client: it._asdict() for client, it in limits.items()}
        atomic_write.write_atomic(store_dir / LIMITS, json.dumps(data, indent=2).encode() + b"\n")
    elif os.path.lexists(store_dir / LIMITS):
        os.unlink(store_dir / LIMITS)


def _parse_limit(data: Mapping[str, Any]) -> Limit:
    if type(length := data["length"]) is not int or length < 0:
        raise ValueError
    confidence = None if data["confidence"] is None else float(data["confidence"])
    basis = (LimitSource(data["source"]), int(data["runs"]), float(data["alpha"]), confidence, float(data["time"]))
    return Limit(length, Measure(data["measure"]), *basis)
