"""List the errors and `code-elided` warnings on real commits. The reader must judge which of them are false.

python benchmarks/false_errors.py CLONE [--commits 1000] [--skip 0] [--branches]

Each commit that is not a merge is compared with its parent, by the detectors of the pre-commit check. To save building
an index for each, the commit's files are searched directly. With --branches the commits of every branch and pull
request count, except the branches that hold an agent's transcripts.

The manual's clones, with --commits:
- Python: pallets/flask 1000, encode/httpx 600, pallets/jinja 500, dit/dit 400, asyml/texar 400.
- TypeScript written with agents: FSM1/cipher-box 400 (with --branches), obsessiondb/chkit 150,
  PackmindHub/context-evaluator 128.
- TypeScript, Vue and Svelte: honojs/hono 500, elk-zone/elk 300, huggingface/chat-ui 300, Nagi-ovo/gemini-voyager 200.
- Go: go-chi/chi 500, cli/cli 300, entireio/cli 300.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property, lru_cache
from pathlib import Path

from plumbing import git

from driftctl.config.settings import Settings
from driftctl.drift.detectors import code_elided, detect_broken_code
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind, Source, is_first_party
from driftctl.model.step_references import CheckTarget
from driftctl.model.steps import Cause, Change, Entry, Step
from driftctl.precommit.commit_history import CommitHistory
from driftctl.source.function_diff import compare_functions
from driftctl.source.moved_lines import file_changes
from driftctl.source.renames import pair_renames
from driftctl.source.source_cache import SourceCache
from driftctl.storage.database import IN_MEMORY
from driftctl.storage.index.commit_cache import CommitCache
from driftctl.system.paths import basename, encode, folder_of
from driftctl.worktree.git.commits import RAW_DIFF, files_at, parse_raw_diff
from driftctl.worktree.git.staged import ProjectBlobs


class Clone:
    def __init__(self, path: Path) -> None:
        self.path, self.blobs = path, ProjectBlobs(path)
        self.sources = SourceCache(self.blobs, Settings().limits_parse_size)
        self.empty_cache = CommitCache(IN_MEMORY, "")
        self.code = lru_cache(maxsize=20_000)(self._code)

    def _code(self, path: str, entry: Entry) -> bytes:
        source = self.sources.of(path, entry)
        return source.raw if source.kind is FileKind.CODE else b""

    def close(self) -> None:
        self.blobs.close()


class CommitTree:
    """Implements `FileTree`."""

    def __init__(self, clone: Clone, commit: str) -> None:
        self._clone, self._commit = clone, commit
        self.read = clone.sources.even_if_generated

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return files_at(self._clone.path, self._commit)

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        for path in self._entries:
            folders[folder_of(path)].append(path)
        return folders

    @cached_property
    def _code(self) -> dict[str, bytes]:
        return {path: raw for path, entry in self._entries.items() if (raw := self._clone.code(path, entry))}

    def entry(self, path: str) -> Entry | None:
        return self._entries.get(path)

    def files_in(self, folder: str) -> list[str]:
        return self._folders[folder]

    def files_below(self, folder: str, limit: int) -> list[str]:
        prefix = f"{folder}/"
        return [it for it in self._entries if it.startswith(prefix)][:limit]

    def files_named(self, name: str) -> list[str]:
        return [it for it in self._entries if it.endswith(name) and basename(it) == name]

    def files_with_word(self, word: str) -> list[str]:
        encoded = encode(word)
        return [path for path, raw in self._code.items() if encoded in raw]


class UnindexedHistory(CommitHistory):
    def current_source(self, path: str) -> Source | None:
        source = self._sources.of(path, entry) if (entry := self.tree.entry(path)) else None
        return source if is_first_party(source) else None

    def files_containing_name(self, name: str) -> Iterator[Source]:
        return filter(None, map(self.current_source, self.tree.files_with_word(name)))


def findings_on(clone: Clone, commit: str, changes: Sequence[Change]) -> list[Finding]:
    files = file_changes(pair_renames([it for it in changes if it.alters_content], clone.blobs), clone.sources)
    history = UnindexedHistory([(commit, [])], files, clone.empty_cache, clone.sources, Settings(), CheckTarget.STAGED)
    history.tree = CommitTree(clone, commit)
    change = StepChange(Step(history.step, 0, 0, Cause.REPLAY), files, compare_functions(files).changes, {}, 0)
    errors = [it for it in detect_broken_code(change, history) if it.severity is Severity.ERROR]
    return [*errors, *code_elided.detect(change, history)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--skip", type=int, default=0, help="leave out this many of the latest commits")
    parser.add_argument("--branches", action="store_true")
    args = parser.parse_args()
    options = ("--no-merges", "--min-parents=1", f"-{args.commits}", f"--skip={args.skip}", "--format=%H", *RAW_DIFF)
    revisions = ("--exclude=*/entire/*", "--all") if args.branches else ("HEAD",)
    commits, counts = parse_raw_diff(git(args.clone, "log", *options, *revisions)), Counter[bool]()
    with closing(Clone(args.clone)) as clone:
        for commit, changes in commits.items():
            findings = findings_on(clone, commit, changes)
            counts.update({it.kind is Kind.CODE_ELIDED for it in findings})
            for finding in findings:
                print(commit[:10], finding.kind, finding.message, flush=True)
    print(f"of {len(commits):,} commits, {counts[False]} have an error and {counts[True]} have code-elided")


if __name__ == "__main__":
    main()
