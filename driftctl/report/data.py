"""Everything that a report tells, cut to a size that a browser opens at once, and the file that it goes to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from driftctl.config.exclusions import TEMPORARY_PREFIX
from driftctl.drift import findings
from driftctl.drift.tree import build_goal_tree as grow_tree
from driftctl.model.findings import Finding
from driftctl.model.goal import Node, Tree
from driftctl.model.steps import Cause, Change, Session, Step
from driftctl.project.project import Project
from driftctl.system.atomic_write import write_atomic
from driftctl.system.errors import DriftError
from driftctl.system.paths import decode
from driftctl.text.decoding import is_binary
from driftctl.worktree.git.format_patch import patch_of

FILE_NAME = "report.html"
SIGNATURE = "<!doctype html>\n<!-- driftctl report -->\n"
"""How a report starts, so that the next one knows that it may take its place."""

MOST_STEPS = 2000
MOST_FINDINGS = 200
MOST_FILES = 40
LONGEST_LINE = 500
ALL_DIFFS = 4_000_000
"""Characters. The steps share them, so that one huge step cannot crowd out the others."""
STEP_DIFF = 60_000
FILE_DIFF = 20_000
_FILE_HEADING = 200
"""What naming a file is charged, besides its path."""


class Omission(StrEnum):
    """Why a file has no lines to show."""

    BINARY = "binary"
    TOO_LARGE = "larger than limits.parse_size"
    NO_ROOM = "left out to keep the page small"
    SAME = "no line changed"


@dataclass(frozen=True)
class FileDiff:
    change: Change
    lines: Sequence[str] = ()
    """From the first hunk's heading on."""
    added: int = 0
    removed: int = 0
    lines_cut: int = 0
    has_long_lines: bool = False
    omission: Omission | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.lines_cut or self.has_long_lines or self.omission in (Omission.TOO_LARGE, Omission.NO_ROOM))

    @property
    def size(self) -> int:
        return _FILE_HEADING + len(self.change.path) + sum(len(line) + 1 for line in self.lines)


@dataclass(frozen=True)
class ReportedStep:
    node: Node
    step: Step
    labels: Sequence[str]
    file_count: int
    changes: Sequence[Change] = ()
    """Of its first files. The baseline has none: it is the whole project, and nobody's work."""
    diffs: Sequence[FileDiff] = ()


@dataclass(frozen=True)
class Report:
    name: str
    tree: Tree
    steps: Sequence[ReportedStep]
    """The latest of the tree's steps, oldest first."""
    last_step: int
    kept_steps: int
    session: int | None
    sessions: Sequence[Session]
    findings: Sequence[Finding]
    """The gravest and latest of the open ones."""
    open_findings: Sequence[Finding]
    off_distance: float
    store_option: tuple[str, ...]


def gather(project: Project, *, session: int | None = None, everything: bool = False) -> Report:
    report = outline(project, MOST_STEPS, session=session, everything=everything)
    steps: list[ReportedStep] = []
    room = ALL_DIFFS
    for done, step in enumerate(report.steps):
        # What a small step leaves of its share goes to the later ones, which are looked at most.
        steps.append(with_diffs(project, step, min(STEP_DIFF, room // (len(report.steps) - done))))
        room -= sum(diff.size for diff in steps[-1].diffs)
        project.reporter.progress("Reading diffs", done + 1, len(report.steps))
    return replace(report, steps=steps)


def outline(project: Project, most_steps: int, *, session: int | None, everything: bool) -> Report:
    """A report whose steps have no diffs yet."""
    tree = grow_tree(project, session=session, everything=everything)
    drift = findings.summarize_drift(project, session=session)
    return Report(
        name=project.root.name,
        tree=tree,
        steps=_steps(project, tree.nodes[-most_steps:]),
        last_step=project.last_step(),
        kept_steps=project.index.steps.count(),
        session=session,
        sessions=drift.sessions,
        findings=sorted(drift.open, key=lambda it: (-it.severity.rank, -it.step))[:MOST_FINDINGS],
        open_findings=drift.open,
        off_distance=project.settings.goal_off_distance,
        store_option=project.location.store_option,
    )


def _steps(project: Project, nodes: Sequence[Node]) -> list[ReportedStep]:
    labels, step_table = project.journal.labels(), project.index.steps
    return [
        ReportedStep(
            node,
            project.step(node.step),
            labels.get(node.step, []),
            step_table.count_changes(node.step, node.step),
            _first_changes(project, node),
        )
        for node in nodes
    ]


def _first_changes(project: Project, node: Node) -> list[Change]:
    """The files that weigh most in the step come first, so that a lock file does not use up its room."""
    if node.work.cause in (Cause.BASELINE, Cause.PRUNED):
        return []
    ranks = {file.path: rank for rank, file in enumerate(node.work.files) if file.own}
    changes = sorted(project.index.steps.changes(node.step), key=lambda it: ranks.get(it.path, len(node.work.files)))
    return changes[:MOST_FILES]


def with_diffs(project: Project, step: ReportedStep, room: int = STEP_DIFF) -> ReportedStep:
    found: list[FileDiff] = []
    for change in step.changes:
        if room <= 0:
            break
        found.append(_diff(project, change, min(room, FILE_DIFF)))
        room -= found[-1].size
    return replace(step, diffs=found)


def _diff(project: Project, change: Change, room: int) -> FileDiff:
    shadow = project.shadow
    blobs = [it.blob for it in (change.before, change.after) if it]
    if len(blobs) == 2 and blobs[0] == blobs[1]:
        return FileDiff(change, omission=Omission.SAME)
    if any(shadow.size(blob) > project.settings.limits_parse_size for blob in blobs):
        return FileDiff(change, omission=Omission.TOO_LARGE)
    contents = {blob: shadow.read(blob) for blob in blobs}
    if any(is_binary(content) for content in contents.values()):
        return FileDiff(change, omission=Omission.BINARY)
    patch = patch_of(change, contents.__getitem__)
    if not (lines := _hunks(decode(patch))):
        return FileDiff(change, omission=Omission.BINARY if b"\nGIT binary patch\n" in patch else Omission.SAME)
    shown: list[str] = []
    for line in lines:
        if (room := room - min(len(line), LONGEST_LINE) - 1) < 0:
            break
        shown.append(line)
    return FileDiff(
        change,
        [line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…" for line in shown],
        added=sum(line.startswith("+") for line in lines),
        removed=sum(line.startswith("-") for line in lines),
        lines_cut=len(lines) - len(shown),
        has_long_lines=any(len(line) > LONGEST_LINE for line in shown),
        omission=None if shown else Omission.NO_ROOM,
    )


def _hunks(patch: str) -> list[str]:
    """Without headers. A file that became a link has two."""
    found = []
    in_header = True
    for line in patch.removesuffix("\n").split("\n"):
        in_header = line.startswith("diff --git ") or (in_header and not line.startswith("@@"))
        if not in_header:
            found.append(line)
    return found


def save(project: Project, page: bytes, name: str | None) -> Path:
    """By default in the store: in the project, the next snapshot would record it."""
    store = project.location.store
    if name is None:
        return _write_privately(store / FILE_NAME, page)
    if os.path.exists(name) and not os.path.isfile(name):  # A pipe or a device is written to, not replaced.
        Path(name).write_bytes(page)
        return Path(name)
    path = Path(os.path.realpath(name))
    if name.endswith("/") or not path.parent.is_dir():
        raise DriftError(f"There is no folder {path if name.endswith('/') else path.parent}. Make it, or change -o.")
    owner = "store" if path.is_relative_to(store) else "project" if path.is_relative_to(project.root) else None
    if owner and path.exists() and not _is_report(path):
        raise DriftError(f"{path} is a file of the {owner}, and not a report. Give -o another name.")
    _write_privately(path, page)
    if owner == "project" and not project.is_replay:
        project.reporter.warn("The report is in the project, so the next snapshot stores it unless it is ignored.")
    return path


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE.encode()


def _write_privately(path: Path, page: bytes) -> Path:
    """Whole or not at all, and with mode 0600 from its first byte."""
    try:
        write_atomic(path, page, mode=0o600, temporary_name=f"{TEMPORARY_PREFIX}{os.urandom(6).hex()}")
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    return path
