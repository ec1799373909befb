"""The index, as the rules see it."""

from collections.abc import Iterable, Mapping, Sequence

from driftctl.drift.history import MOVE_WINDOW
from driftctl.drift.search_indexer import SurveyedFiles
from driftctl.model.changes import Body, ChangeOrigin, DeletedBlob, FileChange, FunctionChange, TrafficLog, Version
from driftctl.model.findings import Finding
from driftctl.model.goal import FileWork
from driftctl.model.source import FileKind, Source
from driftctl.model.step_references import StepReferences
from driftctl.model.steps import Cause
from driftctl.project.project import Project
from driftctl.source.removed_functions import name_key
from driftctl.storage.index.index import Index
from driftctl.storage.index.steps import StepTable
from driftctl.storage.journal.cleanup import standing_findings
from driftctl.text.fingerprints import block_prints, blocks_among, content_lines
from driftctl.text.lines import sample_of, telling_hashes

_KEPT_OF_A_FILE, _ASKED_OF_A_FILE = 64, 16
"""Lines by which a deleted file is found again."""


class _AcrossGaps(StepReferences):
    def __init__(self, step_table: StepTable) -> None:
        self._step_table = step_table

    def _name(self, number: int) -> str:
        return f"{number} (or a pruned one before it)" if self._step_table.follows_gap(number) else str(number)


class IndexedHistory(SurveyedFiles):
    """A `History`."""

    def __init__(self, project: Project, step: int) -> None:
        super().__init__(project.index.search, project.sources)
        self.settings = project.settings
        self.cite = _AcrossGaps(project.index.steps)
        self._project = project
        self._index: Index = project.index
        self._step = step
        self._traffic: dict[int, TrafficLog] = {}

    def drop_stale(self, findings: Iterable[Finding]) -> list[Finding]:
        """Without those that rest on a pruned step, or that only the want of what was erased brings about."""
        found = [it for it in findings if all(self._index.steps.commit(step) for step in it.related_steps if step)]
        standing = standing_findings(self._project.journal.db, self._step) if found else None
        return [it for it in found if standing is None or it.id in standing]

    def versions(self, path: str) -> Sequence[Version]:
        return self._index.steps.versions(path, before=self._step)

    def has_seen(self, blob: str) -> bool:
        return self._index.steps.has_blob(blob, before=self._step)

    def made_by_git(self, step: int, path: str) -> bool:
        record = self._project.step(step)
        return bool(record.pruned) or record.cause is Cause.GIT or path in record.by_git

    def paths_changed_since(self, step: int, limit: int) -> Sequence[str]:
        return self._index.steps.paths_changed(step, self._step, limit)

    def bodies_of(self, change: FunctionChange) -> Sequence[Body]:
        if not self._index.functions.has_had(change.identity, change.function.digest, before=self._step):
            return ()
        events = [event for event in self._index.functions.events(change.identity) if event.step < self._step]
        born = max(change.born, self._index.steps.first())
        first = [Body(born, events[0].old_digest)] if events and events[0].before else []
        return [*first, *(Body(event.step, event.digest) for event in events if event.after)]

    def has_lost(self, name: str) -> bool:
        return any(removal.function.name == name for removal in self._index.functions.removals([name_key(name)]))

    def deleted_files_like(self, source: Source) -> Sequence[DeletedBlob]:
        votes: dict[DeletedBlob, int] = {}
        for key in _file_keys(source, _ASKED_OF_A_FILE):
            for grave in self._index.functions.graves(key, before=self._step):
                votes[grave] = votes.get(grave, 0) + 1
        return sorted(sorted(votes, key=lambda it: (-votes[it], -it.step))[:5], key=lambda it: -it.step)

    def removed_block(self, fingerprint: int) -> DeletedBlob | None:
        # A block that is also elsewhere was there to be copied, and was never lost.
        if len(self.files_with(fingerprint, 2)) > 1:
            return None
        return next(iter(self._index.functions.graves(fingerprint, before=self._step)), None)

    def traffic_around(self, step: int) -> TrafficLog:
        if step not in self._traffic:
            self._traffic[step] = TrafficLog(self._index.blame.traffic(step - MOVE_WINDOW, step + MOVE_WINDOW))
        return self._traffic[step]

    def session_lines(self, session: int) -> Mapping[int, int]:
        return self._index.blame.session_lines(session, before=self._step)

    def recent_work(self, limit: int) -> Iterable[FileWork]:
        return (file for work in self._index.blame.work(self._step - limit, self._step) for file in work.files)


def remember_losses(index: Index, step: int, files: Sequence[FileChange]) -> None:
    """Deleted files and removed runs of text, so that they are known if they come back."""
    for file in files:
        if not file.before or not file.removed or file.maker in (ChangeOrigin.GIT, ChangeOrigin.UNWATCHED):
            continue
        grave = DeletedBlob(step, file.old_path, file.before.blob)
        if not file.after and len(file.removed) > len(file.before.lines) / 2:
            index.functions.add_grave(grave, _file_keys(file.before, _KEPT_OF_A_FILE))
        if file.before.nature is FileKind.TEXT:
            for block in blocks_among(content_lines(file.old_path, file.before.text), set(file.removed)):
                index.functions.add_grave(grave, (fingerprint for fingerprint, _ in block_prints(block)))


def _file_keys(source: Source, count: int) -> list[int]:
    return sample_of(telling_hashes(source.keys), count)
