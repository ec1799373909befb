"""Writing the steps of a replay of sessions, and keeping out the files that a snapshot would leave out."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from driftctl.config.exclusions import (
    DEFAULT_IGNORES,
    Exclusions,
    gitignore_matcher,
    is_secret_unless_tracked,
    is_valid_pattern,
)
from driftctl.config.files import IGNORE_FILE, read_ignore_file
from driftctl.config.settings import Settings
from driftctl.model.steps import BASELINE, REGULAR, Cause, Entry, Skip, Step
from driftctl.replay.store import BlobCopier
from driftctl.storage.shadow.repository import Shadow
from driftctl.system import git
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode, encode
from driftctl.worktree.git import commits
from driftctl.worktree.git.git_crypt import encrypted_paths
from driftctl.worktree.git.layout import on_disk, work_tree_of

Version = Entry | Skip | None
"""A file's content, why that is not stored, or None if there is no such file."""


class StepWriter:
    def __init__(
        self, root: Path, shadow: Shadow, objects: commits.Objects, settings: Settings, edited: Collection[str]
    ) -> None:
        """`edited` has every path that the sessions write."""
        self._root = root
        self._shadow = shadow
        self._objects = objects
        self._max_files = settings.limits_files
        self._blobs = BlobCopier(objects, shadow, settings.limits_file_size)
        self._exclusions = Exclusions(settings.secrets_patterns)
        self._is_left_out = gitignore_matcher(filter(is_valid_pattern, read_ignore_file(root)), IGNORE_FILE)
        self._ignored = _ignored_paths(root, shadow.path, edited)
        self._encrypted = encrypted_paths(root, edited)
        self._skipped: dict[str, Skip] = {}
        self._unwritten_skips: dict[str, Skip | None] = {}
        self.base: str | None = None
        self.committed: dict[str, Entry] = {}
        """The files of `base`, with the project's own blob ids."""
        self.files: dict[str, Entry] = {}
        self.tip: str | None = None
        self.last = 0
        self.causes: Counter[Cause] = Counter()

    def read(self, entry: Entry) -> str:
        return decode(self._shadow.read(entry.blob))

    def exclusion(self, path: str) -> Skip | None:
        """Return why a file that a session wrote is not stored, going by its name."""
        is_tracked = path in self.committed
        if path in self._encrypted or (not is_tracked and is_secret_unless_tracked(path)):
            return Skip.SECRET
        is_ignored = self._is_left_out(path) or (not is_tracked and path in self._ignored)
        return self._exclusions.reason(path, REGULAR) or (Skip.IGNORED if is_ignored else None)

    def store(self, path: str, text: str) -> Entry | Skip:
        blob = self.exclusion(path) or self._blobs.write(encode(text))
        return blob if isinstance(blob, Skip) else Entry(blob, self.files.get(path, Entry("", REGULAR)).mode)

    def move_base(self, commit: str | None) -> Collection[str]:
        """Make a commit the base, and return the paths in which it differs from the last one."""
        edits = commits.edits_between(self._root, self.base, commit)
        if len(edits) > self._max_files:
            raise DriftError(f"Commit {commit} has {len(edits):,} files, more than limits.files. Raise that limit.")
        self.base = commit
        self.committed = {path: entry for path, entry in (self.committed | dict(edits)).items() if entry}
        self._encrypted |= encrypted_paths(self._root, edits)
        return edits.keys()

    def committed_versions(self, paths: Collection[str]) -> dict[str, Version]:
        entries = {
            path: self.committed[path] for path in paths if path in self.committed and not self._is_left_out(path)
        }
        skips = {
            path: Skip.SECRET if path in self._encrypted else self._exclusions.reason(path, entry.mode)
            for path, entry in entries.items()
        }
        needed = (it.blob for path, it in entries.items() if not skips[path] and not self._blobs.is_copied(it))
        self._objects.prefetch(dict.fromkeys(needed))
        return dict.fromkeys(paths) | {path: skips[path] or self._blobs.copy(it) for path, it in entries.items()}

    def write(self, step: Step, versions: Mapping[str, Version], stale: Collection[str] = ()) -> bool:
        """Add a step under the next number, unless it would change no stored file. Return whether it was added."""
        changes = {path: it for path, it in versions.items() if not isinstance(it, Skip) and it != self.files.get(path)}
        reasons = {path: it if isinstance(it, Skip) else None for path, it in versions.items()}
        reasons |= {path: Skip.UNSEEN for path in stale if path in versions}
        skips = {path: it for path, it in reasons.items() if it != self._skipped.get(path)}
        self._unwritten_skips |= skips
        self._skipped = {path: it for path, it in (self._skipped | skips).items() if it} if skips else self._skipped
        if self.last and not changes and self.files.keys().isdisjoint(skips):
            return False
        self.last += 1
        step = replace(step, number=self.last, head=self.base, skipped=self._unwritten_skips)
        if self.last == BASELINE:
            step = replace(step, cause=Cause.BASELINE, umask=0o022)
        self.tip = self._shadow.write_commit(self.tip, self._shadow.write_tree(self.tip, changes), step)
        self._unwritten_skips = {}
        self.causes[step.cause] += 1
        for path, entry in changes.items():
            if entry:
                self.files[path] = entry
            else:
                del self.files[path]
        return True


def _ignored_paths(root: Path, shadow: Path, paths: Collection[str]) -> set[str]:
    """Go by today's ignore rules. git refuses the whole question if one path is below a link."""
    is_default = gitignore_matcher(DEFAULT_IGNORES, "")
    plain = (it for it in paths if os.path.realpath(folder := on_disk(root, it).parent) == str(folder))
    options = () if work_tree_of(root) else ("--git-dir", str(shadow), "--work-tree", ".")
    process = git.start(root, *options, "check-ignore", "--no-index", "-z", "--stdin")
    output = process.communicate(b"".join(encode(f"./{it}\0") for it in plain))[0]
    return {it.removeprefix("./") for it in git.split_nul(output)} | set(filter(is_default, paths))
