"""Runs the detectors on one change in this process, for tests that have many small cases."""

from contextlib import closing

from driftctl.config.settings import Settings
from driftctl.drift.search_indexer import index_changes
from driftctl.model.changes import StepChange
from driftctl.model.step_references import CheckTarget
from driftctl.model.steps import REGULAR, Cause, Entry, Step, differences
from driftctl.precommit.commit_history import CommitHistory
from driftctl.source.function_diff import compare_functions
from driftctl.source.moved_lines import file_changes
from driftctl.source.renames import pair_renames
from driftctl.source.source_cache import SourceCache
from driftctl.storage.database import IN_MEMORY
from driftctl.storage.index.commit_cache import CommitCache
from driftctl.worktree.git.staged import ProjectBlobs


def detect_on(detector, before, after):
    """Return a detector's findings on the change from one set of files to another."""
    blobs, cache = ProjectBlobs(None), CommitCache(IN_MEMORY, "")
    old, new = ({path: Entry(blobs.add(it.encode(), ""), REGULAR) for path, it in x.items()} for x in (before, after))
    sources = SourceCache(blobs, 1 << 20)
    with closing(cache.db), cache.db.transaction():
        index_changes(cache.search, sources, differences({}, new))
        files = file_changes(pair_renames(differences(old, new), blobs), sources)
        history = CommitHistory([("HEAD", [])], files, cache, sources, Settings(), CheckTarget.STAGED)
        change = StepChange(Step(history.step, 0, 0, Cause.EDIT), files, compare_functions(files).changes, {}, 0)
        return list(detector.detect(change, history))
