"""Picks the open findings that a default view only counts, so that a long history's need not be loaded."""

import math
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from driftctl.drift.causes import MERGED_KINDS
from driftctl.drift.net_change import MAY_BE_DELIBERATE
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.project.project import Project


class Counted(NamedTuple):
    severities: Counter[Severity]
    warned_steps: list[int]


def split_open(project: Project, keep: int) -> tuple[list[Finding], Counted]:
    """Load the latest `keep` open findings of each urgency, and count the rest.

    Those that may still be merged, or turn out to be deliberate, are always loaded.
    """
    table, dismissed = project.index.findings, project.journal.dismissed()
    undecided = table.open_ids(MAY_BE_DELIBERATE, Kind.REQUEST_REPEATED, MERGED_KINDS)
    loaded = [it for it in undecided if it not in dismissed]
    counted = Counted(Counter(), [])
    for severity, steps, ids in table.open_groups([*loaded, *dismissed], project.settings.rules_off):
        in_order = sorted(steps)
        oldest_loaded = in_order[-keep:][0] if keep else math.inf
        loaded += (it for it, step in zip(ids, steps, strict=True) if step >= oldest_loaded)
        if older := in_order[: bisect_left(in_order, oldest_loaded)]:
            counted.severities[severity] += len(older)
            counted.warned_steps.extend(() if severity == Severity.NOTE else older)
    return table.sorted_by_ids(loaded), counted
