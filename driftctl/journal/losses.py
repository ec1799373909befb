"""Asking the index what earlier steps had, and the last step does not."""

from typing import NamedTuple

from driftctl.journal.database import Database
from driftctl.journal.lineage import function_from
from driftctl.model.change import Removal
from driftctl.model.steps import Entry


class Deletion(NamedTuple):
    step: int
    path: str
    entry: Entry


def deleted_files(db: Database) -> list[Deletion]:
    """Latest first. A file whose path or content is back is not among them."""
    rows = db.rows(
        "SELECT max(step), path, old_blob, old_mode FROM changes WHERE blob IS NULL "
        "AND path NOT IN (SELECT path FROM files) GROUP BY path ORDER BY 1 DESC, path"
    )
    present = set(db.column("SELECT blob FROM files"))
    return [Deletion(step, path, Entry(blob, mode)) for step, path, blob, mode in rows if blob not in present]


def removed_functions(db: Database) -> list[Removal]:
    """Latest first."""
    rows = db.rows("SELECT identity, born, step, function FROM removals")
    removals = [Removal(identity, born, step, function_from(facts)) for identity, born, step, facts in rows]
    return sorted(removals, key=lambda it: (-it.step, it.function.path, it.function.start_byte))
