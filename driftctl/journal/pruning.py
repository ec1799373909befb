"""Taking out of the journal what belongs to pruned steps."""

from collections.abc import Iterable

from driftctl.journal.database import Database


def settle_findings(db: Database, through: int, ids: Iterable[str]) -> None:
    """Before history is rewritten: when the steps up to this one are judged again, only these findings may come."""
    db.put("settled_through", through)
    db.put("settled_findings", sorted(ids))


def standing_findings(db: Database, step: int) -> set[str] | None:
    """None for a step that has not been through a rewrite."""
    return set(db.get("settled_findings", ())) if step <= db.get("settled_through", 0) else None
