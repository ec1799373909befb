"""Picks the open findings that a default view only counts, so that a long history's need not be loaded."""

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
    rows = project.index.findings.open_rows(MAY_BE_DELIBERATE)
    dismissed, off = project.journal.dismissed(), project.settings.rules_off
    mergeable = Counter(step for _, step, kind, *_ in rows if kind in MERGED_KINDS)
    loaded, counted = [], Counted(Counter(), [])
    later: Counter[tuple[str, bool]] = Counter()
    last_loaded: dict[tuple[str, bool], int] = {}
    for finding, step, kind, severity, discards, may_be_deliberate in rows:
        if finding in dismissed or kind in off:
            continue
        urgency = severity, discards
        if may_be_deliberate or kind == Kind.REQUEST_REPEATED or (kind in MERGED_KINDS and mergeable[step] > 1):
            loaded.append(finding)
        elif later[urgency] < keep or last_loaded.get(urgency) == step:
            later[urgency] += 1
            last_loaded[urgency] = step
            loaded.append(finding)
        else:
            counted.severities[severity] += 1
            if severity != Severity.NOTE:
                counted.warned_steps.append(step)
    return project.index.findings.sorted_by_ids(loaded), counted
