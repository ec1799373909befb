"""Compares what a step removed with the project's own commits, to recognize work that only the store still has."""

from collections.abc import Iterator, Mapping, Set
from functools import cached_property

from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind, Source
from driftctl.project.project import Project
from driftctl.worktree.git.commits import SHA1_LENGTH, blob_at, blob_id, blobs_at


class Commits:
    """The project's HEAD before a step and after it."""

    def __init__(self, project: Project, change: StepChange) -> None:
        self._project, self._change = project, change

    def has(self, source: Source) -> bool:
        """Whether either commit has this version of one of the step's files."""
        blobs = [it[source.path] for it in self._listings if source.path in it]
        # A filter such as Git LFS commits other content than the file's.
        return any(not source.raw or self._is_blob(source, blob) for blob in blobs)

    def find_discarded_edits(self, history: History, reported: Set[str | None]) -> Iterator[Finding]:
        """Report each file that is reset to HEAD and so loses edits from before the baseline.

        No step has the committed version of such a file, so `file-reverted` cannot recognize it.
        """
        step = self._change.number
        for file in self._change.authored:
            if file.path in reported or not file.before or not file.after or not file.removed:
                continue
            if file.after.kind in (FileKind.FOREIGN, FileKind.GENERATED):
                continue
            if self._is_blob(file.after, self._previous_blob(file.path)) and not self.has(file.before):
                yield Finding(
                    Kind.FILE_REVERTED,
                    Severity.WARNING,
                    step,
                    f"{file.path} is back to its committed version, which discards edits that are in no commit",
                    history.references.restore_files(step - 1, file.path),
                    path=file.path,
                    related_steps=tuple(it.step for it in history.versions(file.path)),
                    watched=(file.path,),
                    evidence={"undone": file.before.blob, "restored": file.after.blob, "uncommitted": True},
                )

    def _previous_blob(self, path: str) -> str | None:
        """Return the file's blob in the previous HEAD. It is cached, so that git runs only for a file's first edit."""
        if not self._previous_head:
            return None
        if path not in self._cached_blobs:
            paths = [it.path for it in self._change.authored]
            root, head = self._project.root, self._previous_head
            found = blobs_at(root, head, paths) if paths[1:] else {path: blob_at(root, head, path)}
            self._cached_blobs.update(dict.fromkeys(paths) | dict(found))
            self._project.index.analysis.put("head_blobs", {self._previous_head: self._cached_blobs})
        return self._cached_blobs[path]

    def _is_blob(self, source: Source, blob: str | None) -> bool:
        if not blob or blob == source.blob:
            return bool(blob)
        algorithm = "sha1" if len(blob) == SHA1_LENGTH else "sha256"
        return any(blob == blob_id(it, algorithm) for it in {source.raw, source.raw.replace(b"\r\n", b"\n")})

    @cached_property
    def _previous_head(self) -> str | None:
        return self._project.step(self._change.step.previous).head

    @cached_property
    def _cached_blobs(self) -> dict[str, str | None]:
        return dict(self._project.index.analysis.get("head_blobs", {}).get(self._previous_head, {}))

    @cached_property
    def _listings(self) -> list[Mapping[str, str]]:
        heads = filter(None, {self._previous_head, self._change.step.head})
        return [blobs_at(self._project.root, head, self._change.by_path) for head in heads]
