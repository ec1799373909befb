"""List every `code-elided` warning on real commits.

python benchmarks/elided_code.py CLONE... [--commits 1000]

It runs this one detector on each commit that is no merge and changes at most 50 files.
The reader must judge which warnings are wrong.

The manual's clones are square/okhttp, pallets/flask, encode/httpx, honojs/hono, cli/cli, tokio-rs/tokio, entireio/cli,
obsessiondb/chkit, FSM1/cipher-box, Millsondylan/Insightflowaitrading and giselegal/quiz-flow-pro-verso-03342.
"""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from plumbing import git

from driftctl.config.settings import Settings
from driftctl.drift.detectors import code_elided
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding
from driftctl.model.step_references import CheckTarget
from driftctl.model.steps import Cause, Change, Step
from driftctl.precommit.commit_history import CommitHistory
from driftctl.source.function_diff import compare_functions
from driftctl.source.moved_lines import file_changes
from driftctl.source.renames import pair_renames
from driftctl.source.source_cache import SourceCache
from driftctl.storage.database import IN_MEMORY
from driftctl.storage.index.commit_cache import CommitCache
from driftctl.worktree.git.commits import RAW_DIFF, parse_raw_diff
from driftctl.worktree.git.staged import ProjectBlobs

MAX_FILES = 50


class ChangedFiles(CommitHistory):
    """A history of one change. The detector reads no other files, so the project needs no index."""

    def current_source(self, path):
        return next((it.after for it in self._files if it.path == path), None)


class Detector:
    def __init__(self, clone: Path) -> None:
        self.blobs = ProjectBlobs(clone)
        self._sources = SourceCache(self.blobs, Settings().limits_parse_size)
        self._cache = CommitCache(IN_MEMORY, "")

    def on_changes(self, changes: Sequence[Change]) -> list[Finding]:
        files = file_changes(pair_renames([it for it in changes if it.alters_content], self.blobs), self._sources)
        history = ChangedFiles([("HEAD", [])], files, self._cache, self._sources, Settings(), CheckTarget.STAGED)
        change = StepChange(Step(history.step, 0, 0, Cause.REPLAY), files, compare_functions(files).changes, {}, 0)
        return list(code_elided.detect(change, history))

    def close(self) -> None:
        self.blobs.close()


def list_warnings(clone: Path, detector: Detector, count: int) -> None:
    options = ("--exclude=entire/*", "--branches", "--no-merges", "--min-parents=1", f"-{count}", "--format=%H")
    commits = parse_raw_diff(git(clone, "log", *options, *RAW_DIFF))
    commits = {commit: changes for commit, changes in commits.items() if len(changes) <= MAX_FILES}
    warned = 0
    for commit, changes in commits.items():
        findings = detector.on_changes([it for it in changes if it.before != it.after])
        warned += bool(findings)
        for finding in findings:
            print(f"  {commit[:10]} line {finding.line}: {finding.message}", flush=True)
    print(f"{clone}: warnings on {warned} of {len(commits)} commits", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--commits", type=int, default=1000, help="the latest so many of each clone")
    args = parser.parse_args()
    for clone in args.clones:
        with closing(Detector(clone)) as detector:
            list_warnings(clone, detector, args.commits)


if __name__ == "__main__":
    main()
