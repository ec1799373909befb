"""The `History` of recorded steps, read from the index."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from driftctl.drift.heuristics.cut_logic import cut_fingerprints
from driftctl.drift.history import MOVE_WINDOW
from driftctl.drift.search_indexer import CurrentFiles
from driftctl.model.calls import Outcome
from driftctl.model.changes import (
    BodyVersion,
    DeletedBlob,
    FileChange,
    FunctionChange,
    LineDeltas,
    Version,
    once_per_change,
)
from driftctl.model.findings import REVERT_KINDS, Finding
from driftctl.model.goal import FileWork
from driftctl.model.source import FileKind, Source
from driftctl.model.step_references import StepReferences
from driftctl.model.steps import Cause
from driftctl.project.project import Project
from driftctl.project.prompts import prompts_of_steps
from driftctl.source.removed_functions import index_key
from driftctl.storage.index.index import Index
from driftctl.storage.index.steps import StepTable
from driftctl.storage.journal.cleanup import frozen_finding_ids
from driftctl.text.fingerprints import BLOCK_LINES, block_fingerprints, blocks_within, content_lines
from driftctl.text.lines import significant_hashes, smallest_hashes

_STORED_LINE_HASHES, _QUERIED_LINE_HASHES = 64, 16
"""To recognize a deleted file, this many of its lines are stored, and this many lines of a new file are looked up."""


class _PrunedStepReferences(StepReferences):
    def __init__(self, step_table: StepTable) -> None:
        self._step_table = step_table

    def _name(self, number: int) -> str:
        return f"{number} (or a pruned one before it)" if self._step_table.follows_gap(number) else str(number)


class IndexedHistory(CurrentFiles):
    def __init__(self, project: Project, step: int) -> None:
        super().__init__(project.index.search, project.sources)
        self.settings = project.settings
        self.references = _PrunedStepReferences(project.index.steps)
        self._project = project
        self._index = project.index
        self._step = step
        self._line_deltas: dict[int, LineDeltas] = {}

    def drop_stale(self, findings: Iterable[Finding]) -> list[Finding]:
        """Drop findings that refer to pruned steps, or that appear only because of a purge or a gap in a replay."""
        kept = [it for it in findings if all(self._index.steps.commit(step) for step in it.related_steps if step)]
        kept = [it for it in kept if not (it.kind in REVERT_KINDS and self._has_gap(it.related_steps[1:]))]
        frozen_ids = frozen_finding_ids(self._project.journal.db, self._step) if kept else None
        return [it for it in kept if frozen_ids is None or it.id in frozen_ids]

    def _has_gap(self, steps: Sequence[int]) -> bool:
        """Whether a replay of sessions inferred one of the steps. What seems to undo it may only correct a guess."""
        rows = self._index.steps.rows(steps) if self._project.is_replay else ()
        return any(it.cause in (Cause.GIT, Cause.UNSEEN) for it in rows)

    def versions(self, path: str) -> Sequence[Version]:
        return self._index.steps.versions(path, before=self._step)

    def has_seen_blob(self, blob: str) -> bool:
        return self._index.steps.has_blob(blob, before=self._step)

    def is_made_by_git(self, step: int, path: str) -> bool:
        record = self._project.step(step)
        return bool(record.pruned) or record.cause in (Cause.GIT, Cause.UNSEEN) or path in record.by_git

    def last_failed_check(self) -> int | None:
        outcomes = self._project.journal.calls.outcomes_by_step()
        step = max((n for n, it in outcomes.items() if n < self._step and it is not Outcome.UNKNOWN), default=None)
        return step if step and outcomes[step] is Outcome.FAIL else None

    def prompt_of(self, step: int) -> int | None:
        return prompts_of_steps(self._project, [step]).get(step)

    def paths_changed_since(self, step: int, limit: int) -> Sequence[str]:
        return self._index.steps.paths_changed(step, self._step, limit)

    def earlier_bodies(self, change: FunctionChange) -> Sequence[BodyVersion]:
        if not self._index.functions.had_body(change.identity, change.function.digest, before=self._step):
            return ()
        events = [event for event in self._index.functions.events(change.identity) if event.step < self._step]
        added_step = max(change.added_at, self._index.steps.first())
        first = [BodyVersion(added_step, events[0].old_digest)] if events and events[0].before else []
        return [*first, *(BodyVersion(event.step, event.digest) for event in events if event.after)]

    def has_removed_function(self, name: str) -> bool:
        return any(removal.function.name == name for removal in self._index.functions.removals([index_key(name)]))

    def similar_deleted_files(self, source: Source) -> Sequence[DeletedBlob]:
        keys = _sample_line_hashes(source, _QUERIED_LINE_HASHES)
        votes = Counter(it for blobs in self._index.functions.deleted_blobs(keys, self._step).values() for it in blobs)
        return sorted(sorted(votes, key=lambda it: (-votes[it], -it.step))[:5], key=lambda it: -it.step)

    def latest_removals(self, fingerprints: Iterable[int]) -> Mapping[int, DeletedBlob]:
        removals = self._index.functions.deleted_blobs(fingerprints, before=self._step)
        # A block that is also in another file may have been copied from there, so it was never lost.
        paths = self.files_with_fingerprints(removals, 2) if removals else {}
        return {it: blobs[0] for it, blobs in removals.items() if len(paths[it]) < 2}

    def line_deltas_around(self, step: int) -> LineDeltas:
        if step not in self._line_deltas:
            self._line_deltas[step] = LineDeltas(self._index.blame.line_deltas(step - MOVE_WINDOW, step + MOVE_WINDOW))
        return self._line_deltas[step]

    def lines_added_in_session(self, session: int) -> Mapping[int, int]:
        return self._index.blame.lines_added_in_session(session, before=self._step)

    def recent_work(self, limit: int) -> Iterable[FileWork]:
        return (
            file for work in self._index.blame.work(range(self._step - limit, self._step + 1)) for file in work.files
        )


def record_deletions(index: Index, step: int, files: Sequence[FileChange]) -> None:
    """Record deleted files and removed blocks of text or logic, so that they are recognized if they come back."""
    for file in files:
        if file.before and file.origin.counts_as_loss and (keys := deleted_fingerprints(file)):
            index.functions.add_deleted_blob(DeletedBlob(step, file.old_path, file.before.blob), keys)


@once_per_change
def deleted_fingerprints(file: FileChange) -> list[int]:
    if not file.before or not file.removed:
        return []
    keys = cut_fingerprints(file)
    if not file.after and len(file.removed) > len(file.before.lines) / 2:
        keys += _sample_line_hashes(file.before, _STORED_LINE_HASHES)
    if file.before.kind is FileKind.TEXT and len(file.removed) >= BLOCK_LINES:
        for block in blocks_within(content_lines(file.old_path, file.before.text), set(file.removed)):
            keys += block_fingerprints(block).hashes
    return keys


def _sample_line_hashes(source: Source, count: int) -> list[int]:
    return smallest_hashes(significant_hashes(source.keys), count)
