"""Turning git history into steps, in a store of its own."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from driftctl.config.exclusions import Exclusions
from driftctl.config.settings import Settings
from driftctl.drift.findings import summarize_drift
from driftctl.model.findings import Finding
from driftctl.model.steps import BASELINE, Cause, Entry, Skip, Step
from driftctl.project.project import Project
from driftctl.replay.store import BlobCopier, choose_store, empty_store
from driftctl.storage.location import Location
from driftctl.storage.shadow import repository
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.system.reporter import Reporter
from driftctl.text.redaction import redact
from driftctl.worktree.git import commits, git_crypt


@dataclass(frozen=True)
class Replay:
    store: Path
    steps: int
    first_commit: str
    last_commit: str
    skipped: Mapping[str, Skip]
    """Every path that was skipped at any step."""
    findings: list[Finding]


def replay_commits(location: Location, revisions: str, limit: int, settings: Settings, reporter: Reporter) -> Replay:
    git.require_version()
    root = commits.top_level(location.root)
    history = commits.first_parents(root, revisions, limit)
    if not history:
        raise DriftError(f"{revisions} holds no commit. Name a range that does, such as main~50..main.")
    store_dir = choose_store(location, root)
    with empty_store(store_dir, root, settings) as shadow:
        skipped = _copy_commits(root, history, shadow, settings, reporter)
    with closing(Project(Location(root, store_dir, store_named=True), settings, reporter)) as project:
        findings = list(summarize_drift(project, everything=True).shown)
    return Replay(store_dir, len(history), history[0].id, history[-1].id, skipped, findings)


def _copy_commits(
    root: Path, history: Sequence[commits.Commit], target: repository.Shadow, settings: Settings, reporter: Reporter
) -> dict[str, Skip]:
    """Write a step for each commit, and return the skipped paths. Blobs are copied, so steps survive a rebase."""
    exclusions = Exclusions(settings.secrets_patterns)
    all_edits = list(commits.edits_by_commit(root, [commit.id for commit in history]))
    encrypted_until = _last_encrypted_steps(root, history, all_edits)
    skipped: dict[str, Skip | None] = {}
    ever_skipped: dict[str, Skip] = {}
    tip = None

    def excluded(step: int, path: str, entry: Entry) -> Skip | None:
        return Skip.SECRET if step <= encrypted_until.get(path, 0) else exclusions.reason(path, entry.mode)

    with closing(commits.Objects(root)) as objects, target.writing(sys.maxsize):
        blobs = BlobCopier(objects, target, settings.limits_file_size)
        files = (
            (step, path, entry) for step, edits in enumerate(all_edits, 1) for path, entry in edits.items() if entry
        )
        objects.prefetch(dict.fromkeys(it.blob for step, path, it in files if not excluded(step, path, it)))
        for number, (commit, edits) in enumerate(zip(history, all_edits, strict=True), 1):
            if len(edits) > settings.limits_files:
                raise DriftError(
                    f"Commit {commit.id[:10]} has {len(edits):,} files, more than limits.files. Raise that limit."
                )
            copies = {path: it and (excluded(number, path, it) or blobs.copy(it)) for path, it in edits.items()}
            stored = {path: copy for path, copy in copies.items() if not isinstance(copy, Skip)}
            reasons = {path: copy for path, copy in copies.items() if isinstance(copy, Skip)}
            skip_changes = {path: reasons.get(path) for path in edits if skipped.get(path) != reasons.get(path)}
            skipped |= skip_changes
            ever_skipped |= reasons
            step = Step(
                number,
                session=1,
                time=commit.time,
                cause=Cause.BASELINE if number == BASELINE else Cause.REPLAY,
                actor=commit.author,
                head=commit.id,
                subject=redact(commit.subject, keep_ids=True),
                umask=0o022 if number == BASELINE else None,
                skipped=skip_changes,
            )
            tip = target.write_commit(tip, target.write_tree(tip, stored), step)
            reporter.progress("Copying commits", number, len(history))
    assert tip
    target.publish(tip)
    return ever_skipped


def _last_encrypted_steps(
    root: Path, history: Sequence[commits.Commit], all_edits: Sequence[Mapping[str, Entry | None]]
) -> dict[str, int]:
    """Return the last step at which each path is under git-crypt. Its earlier versions hold the same secrets."""
    paths = {path for edits in all_edits for path in edits}
    last_steps: dict[str, int] = {}
    for step, (commit, next_edits) in enumerate(zip(history, [*all_edits[1:], None], strict=True), 1):
        if next_edits is None or any(path.endswith(git_crypt.ATTRIBUTES_FILE) for path in next_edits):
            with suppress(git.GitFailed):  # A partial clone may lack the rules. Encrypted blobs are known by content.
                last_steps |= dict.fromkeys(git_crypt.encrypted_at(root, commit.id, paths), step)
    return last_steps | dict.fromkeys(git_crypt.encrypted_paths(root, paths), len(history))
