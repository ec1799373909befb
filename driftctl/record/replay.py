"""Turning git history into steps, in a store of its own."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from driftctl.config.exclusions import Exclusions
from driftctl.config.settings import Settings
from driftctl.drift.findings import summarize_drift
from driftctl.model.findings import Finding
from driftctl.model.steps import BASELINE, Cause, Entry, Skip, Step
from driftctl.project.project import Project
from driftctl.storage import layout
from driftctl.storage.database import discard
from driftctl.storage.layout import INDEX, JOURNAL, SHADOW
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.worktree.git import commits


@dataclass(frozen=True)
class Replay:
    store: Path
    steps: int
    first_commit: str
    last_commit: str
    skipped: Mapping[str, Skip]
    """Every path that was skipped at any step."""
    findings: list[Finding]


def replay(location: Location, revisions: str, limit: int, settings: Settings, reporter: Reporter) -> Replay:
    root = commits.top_level(location.root)
    history = commits.first_parents(root, revisions, limit)
    if not history:
        raise DriftError(f"{revisions} holds no commit. Name a range that does, such as main~50..main.")
    folder = location.store if location.store_named else layout.default_folder(root, replay=True)
    if (manifest := layout.read_manifest(folder)) and not manifest.replay:
        raise DriftError(f"{folder} holds live steps, which a replay would replace. Give --store a new folder.")
    if not manifest and (folder / SHADOW).exists():
        raise DriftError(f"{folder} may hold live steps, which a replay would replace. Give --store a new folder.")
    layout.claim(folder)
    with layout.locked(folder, settings.limits_lock_wait):
        layout.write_manifest(folder, layout.Manifest(root, replay=True))
        shutil.rmtree(folder / SHADOW, ignore_errors=True)
        for database in (JOURNAL, INDEX):
            discard(folder / database)
        repository.create(folder / SHADOW)
        with closing(commits.Objects(root)) as objects:
            target = repository.Shadow(folder / SHADOW)
            copier = _Copier(objects, target, settings)
            edits = list(commits.edits_along(root, [commit.id for commit in history]))
            copier.expect(edits)
            with target.writing(sys.maxsize):
                for number, (commit, edit) in enumerate(zip(history, edits, strict=True), 1):
                    copier.add_step(number, commit, edit)
                    reporter.progress("Copying commits", number, len(history))
            copier.finish()
    with closing(Project(Location(root, folder, store_named=True), settings, reporter)) as project:
        findings = list(summarize_drift(project, everything=True).shown)
    return Replay(folder, len(history), history[0].id, history[-1].id, copier.ever_skipped, findings)


class _Copier:
    """Blobs are copied, never borrowed, so the steps outlive a rewritten and pruned history."""

    def __init__(self, objects: commits.Objects, target: repository.Shadow, settings: Settings) -> None:
        self._objects = objects
        self._target = target
        self._settings = settings
        self._exclusions = Exclusions(settings.secrets_patterns)
        self._copied: dict[str, str] = {}
        self._skipped: dict[str, Skip] = {}
        self._tip: str | None = None
        self.ever_skipped: dict[str, Skip] = {}

    def expect(self, edits: Sequence[Mapping[str, Entry | None]]) -> None:
        files = ((path, entry) for edit in edits for path, entry in edit.items() if entry)
        self._objects.expect(dict.fromkeys(it.blob for path, it in files if not self._exclusions.reason(path, it.mode)))

    def add_step(self, number: int, commit: commits.Commit, edits: Mapping[str, Entry | None]) -> None:
        if len(edits) > self._settings.limits_files:
            raise DriftError(
                f"Commit {commit.id[:10]} has {len(edits):,} files, more than limits.files. Raise that limit."
            )
        stored: dict[str, Entry | None] = {}
        skipped: dict[str, Skip | None] = {}
        for path, entry in edits.items():
            copy = self._copy(path, entry) if entry else None
            reason = copy if isinstance(copy, Skip) else None
            if not isinstance(copy, Skip):
                stored[path] = copy
            if self._skipped.get(path) != reason:
                skipped[path] = reason
            if reason:
                self._skipped[path] = self.ever_skipped[path] = reason
            else:
                self._skipped.pop(path, None)
        is_first = number == BASELINE
        step = Step(
            number,
            session=1,
            time=commit.time,
            cause=Cause.BASELINE if is_first else Cause.REPLAY,
            actor=commit.author,
            head=commit.id,
            subject=commit.subject,
            umask=0o022 if is_first else None,
            skipped=skipped,
        )
        self._tip = self._target.write_commit(self._tip, self._target.write_tree(self._tip, stored), step)

    def finish(self) -> None:
        assert self._tip
        self._target.publish(self._tip)

    def _copy(self, path: str, entry: Entry) -> Entry | Skip:
        if reason := self._exclusions.reason(path, entry.mode):
            return reason
        if entry.blob not in self._copied:
            if (content := self._objects.read(entry.blob, self._settings.limits_file_size)) is None:
                return Skip.MISSING if self._objects.size(entry.blob) is None else Skip.TOO_LARGE
            self._copied[entry.blob] = self._target.write_blob(content)
        return Entry(self._copied[entry.blob], entry.mode)
