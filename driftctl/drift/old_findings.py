"""Picks the open findings that a default view only counts, so that a long history's need not be loaded."""

import math
from collections import Counter, defaultdict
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
    rows = project.index.findings.open_rows(MAY_BE_DELIBERATE)
    dismissed, off = project.journal.dismissed(), project.settings.rules_off
    mergeable = Counter([row[1] for row in rows if row[2] in MERGED_KINDS])
    loaded, by_urgency = [], defaultdict(list)
    for finding, step, kind, severity, discards, may_be_deliberate in rows:
        if finding in dismissed or kind in off:
            continue
        if may_be_deliberate or kind == Kind.REQUEST_REPEATED or (kind in MERGED_KINDS and mergeable[step] > 1):
            loaded.append(finding)
        else:
            by_urgency[severity, discards].append((finding, step))
    counted = Counted(Counter(), [])
    for (severity, _), found in by_urgency.items():
        oldest_loaded = found[:keep][-1][1] if keep else math.inf
        older = [step for _, step in found if step < oldest_loaded]
        loaded += (finding for finding, _ in found[: len(found) - len(older)])
        counted.severities.update({severity: len(older)} if older else {})
        counted.warned_steps.extend(() if severity == Severity.NOTE else older)
    return project.index.findings.sorted_by_ids(loaded), counted
