"""Reports existing code that gives way to a placeholder comment or a stub, in place or while it is moved."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from driftctl.drift.heuristics.move_candidates import MoveCandidates
from driftctl.drift.heuristics.moves import MOVED_SHARE
from driftctl.drift.heuristics.placeholders import Wording, is_stub, wording_of
from driftctl.drift.heuristics.test_syntax import is_test_function
from driftctl.drift.history import History
from driftctl.model.changes import FileChange, Hunk, LineDelta, StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import Function, Source, is_first_party
from driftctl.text.lines import is_significant, key_hash, lines_with_hashes, significant_hashes, smallest_hashes
from driftctl.text.phrases import counted, shortened
from driftctl.text.redaction import redact
from driftctl.text.words import NAME

_MIN_LOST = {Wording.CLEAR: 2, Wording.LIKELY: 2, Wording.POSSIBLE: 3}
"""How many lines must be gone."""
_MAX_GAIN = 1 / 3
"""Beside a comment that may be a mere remark, more new lines than this share of the lost ones are a rewrite."""
_MIN_STUBBED_LINES = 2
_STORED_LINES = 32


@dataclass
class _Elision:
    """Lines that left `origin` at `step`, and what stands for them in `target`."""

    step: int
    origin: Source
    target: Source
    lost: set[int] = field(default_factory=set)
    comments: list[int] = field(default_factory=list)
    stubs: list[Function] = field(default_factory=list)


class _AddedLines(NamedTuple):
    """Lines that were added to a file, perhaps by a move, with the stubs and placeholders among them."""

    delta: LineDelta
    target: Source
    lines: set[int]
    stubs: list[Function]
    comments: set[int]


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    in_place = [it for file in change.authored if (it := _find_in_place(file, change, history))]
    yield from (_finding(it, change, history) for it in in_place)
    reported = {it.target.path for it in in_place}
    moves = MoveCandidates(change, history)
    for addition in moves.additions():
        removals = [] if addition.path in reported else moves.removals_for(addition)
        if not removals or not (lines := _with_placeholders(addition, history)):
            continue
        elisions = (_find_in_move(it, lines, change, history) for it in removals)
        if elision := next(filter(None, elisions), None):
            reported.add(addition.path)
            yield _finding(elision, change, history)


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the code is back somewhere, or other code has taken the place of every placeholder and stub."""
    if finding.step == change.number:
        return False
    evidence = finding.evidence
    sources = [it for path in finding.watched if (it := history.current_source(path))]
    changed = [it.after for it in change.files if it.after]
    lost = set(evidence["lost"])
    present = {key_hash(it.keys[n]) for it in {*sources, *changed} for n in lines_with_hashes(it.keys, lost)}
    if not sources or len(present) >= MOVED_SHARE * len(lost):
        return True
    if any(it.qualified in evidence["stubs"] and is_stub(it, src) for src in sources for it in src.outline.functions):
        return False
    if any(lines_with_hashes(it.keys, set(evidence["comments"])) for it in sources):
        return False
    return bool(sum(len(_code_lines(it, range(len(it.lines)))) for it in sources) >= evidence["enough_lines"])


def _find_in_place(file: FileChange, change: StepChange, history: History) -> _Elision | None:
    before, after = file.before, file.after
    if not before or not after or len(file.removed) < _MIN_STUBBED_LINES or not _is_readable(after):
        return None
    elision, removed, added = _Elision(change.number, before, after), set(file.removed), set(file.added)
    for old, new in ((it.before, it.after) for it in change.functions if it.after and it.after.path == after.path):
        if old and new and old in before.outline.functions:
            _add_stub(elision, old, new, removed, change, history)
    stubbed = {line for it in elision.stubs for line in it.lines}
    for region in _regions(file.hunks, after):
        new_lines = added.intersection(region.new) - stubbed
        _add_comments(elision, removed.intersection(region.old) - elision.lost, new_lines, history)
    if not elision.lost and len(added) <= _MAX_GAIN * len(removed):
        # When most of a file is cut, one comment at its top or end may stand for all of it.
        clear = {line for line in added if wording_of(after, line) is Wording.CLEAR}
        _add_comments(elision, removed, added, history, among=clear)
    return elision if elision.lost else None


def _with_placeholders(addition: LineDelta, history: History) -> _AddedLines | None:
    """Return the added lines, if they have a stub or a placeholder."""
    target = history.current_source(addition.path)
    if not target or not target.language:
        return None
    added = lines_with_hashes(target.keys, addition.added)
    stubs = [it for it in target.outline.functions if not added.isdisjoint(it.lines) and is_stub(it, target)]
    comments = {line for line in added if wording_of(target, line) >= Wording.LIKELY}
    return _AddedLines(addition, target, added, stubs, comments) if stubs or comments else None


def _find_in_move(removal: LineDelta, lines: _AddedLines, change: StepChange, history: History) -> _Elision | None:
    addition, target, added, stubs, comments = lines
    if not (origin := _source_before(removal, change, history)) or history.is_made_by_git(removal.step, removal.path):
        return None
    elision = _Elision(removal.step, origin, target)
    removed = {line for line, key in enumerate(origin.keys) if key_hash(key) in removal.removed}
    remainder = history.current_source(removal.path)
    kept = {it.qualified for it in remainder.outline.functions} if remainder else set()
    for old in (it for it in origin.outline.functions if it.qualified not in kept):
        if new := next((it for it in stubs if it.name == old.name and it not in elision.stubs), None):
            _add_stub(elision, old, new, removed, change, history)
    if any(origin.code.shape_of(n) and key_hash(origin.keys[n]) in addition.added for n in removed - origin.imports):
        stubbed = {line for it in elision.stubs for line in it.lines}
        _add_comments(elision, removed - elision.lost, added - stubbed, history, among=comments)
    return elision if elision.lost else None


def _source_before(removal: LineDelta, change: StepChange, history: History) -> Source | None:
    if removal.step == change.number:
        return file.before if (file := change.authored_by_path.get(removal.path)) else None
    edit = next((it.change for it in history.versions(removal.path) if it.step == removal.step), None)
    return history.source(edit.old_path, edit.before.blob) if edit and edit.before else None


def _add_stub(
    elision: _Elision, old: Function, new: Function, removed: Set[int], change: StepChange, history: History
) -> None:
    if (
        not is_stub(new, elision.target)
        or is_stub(old, elision.origin)
        or is_test_function(new)
        or old.name != new.name
    ):
        return
    # A method that becomes abstract leaves its work to one of the same name in a subclass.
    edits = (it for it in change.functions if it.after and it.after.name == new.name and it.after is not new)
    if any(len(it.function.body) - len(it.before.body if it.before else ()) > len(old.body) / 2 for it in edits):
        return
    body = removed & set(old.lines)
    lost = _lost_lines(elision, body, new.lines, history)
    if len(lost) >= max(_MIN_STUBBED_LINES, len(_code_lines(elision.origin, body)) / 2):
        elision.lost |= lost
        elision.stubs.append(new)


def _add_comments(
    elision: _Elision, removed: Set[int], added: Set[int], history: History, among: Set[int] | None = None
) -> None:
    """Add the placeholders among the added lines, if the removed ones are gone."""
    origin, target = elision.origin, elision.target
    if len(removed) < _MIN_LOST[Wording.CLEAR]:
        return
    wordings = {
        line: it for line in sorted(added if among is None else among & added) if (it := wording_of(target, line))
    }
    if not wordings or any(wording_of(origin, line) >= max(wordings.values()) for line in removed):
        return  # An abridged example was edited.
    gained = _code_lines(target, added - wordings.keys())
    commented_out = {target.lines[n].strip().lstrip("/#- \t") for n in added - gained}
    lost = {n for n in _lost_lines(elision, removed, gained, history) if origin.lines[n].strip() not in commented_out}
    is_cut = len(gained) <= _MAX_GAIN * len(lost)
    # What the wording leaves in doubt, the change around the comment must show.
    comments = [
        line
        for line, wording in wordings.items()
        if len(lost) >= _MIN_LOST[wording] and wording + is_cut + _stands_alone(target, line, gained) >= Wording.CLEAR
    ]
    if comments:
        elision.lost |= lost
        elision.comments += comments


def _stands_alone(source: Source, line: int, gained: Set[int]) -> bool:
    """Whether a comment neither continues a longer one nor describes the code below it."""
    is_continued = line and source.language and source.keys[line - 1] and not source.code.shape_of(line - 1)
    return not is_continued and line + 1 not in gained


def _lost_lines(elision: _Elision, removed: Iterable[int], added: Iterable[int], history: History) -> set[int]:
    """Return the removed lines that were neither edited into the added ones nor moved in a step nearby."""
    origin, deltas = elision.origin, history.line_deltas_around(elision.step)
    new_names = {name for line in added for name in NAME.findall(elision.target.lines[line])}

    def is_lost(line: int) -> bool:
        names = set(NAME.findall(origin.lines[line]))
        is_edited = names and len(names & new_names) >= MOVED_SHARE * len(names)
        return not is_edited and not deltas.additions(key_hash(origin.keys[line]))

    return set(filter(is_lost, _code_lines(origin, removed)))


def _code_lines(source: Source, lines: Iterable[int]) -> set[int]:
    return {n for n in lines if is_significant(source.keys[n]) and (not source.language or source.code.shape_of(n))}


def _regions(hunks: Sequence[Hunk], after: Source) -> Iterator[Hunk]:
    """Join hunks that only blank lines and brackets separate, since a diff aligns those by chance."""
    region = None
    for hunk in hunks:
        if region and not any(map(is_significant, after.keys[region.new.stop : hunk.new.start])):
            region = Hunk(range(region.old.start, hunk.old.stop), range(region.new.start, hunk.new.stop))
            continue
        if region:
            yield region
        region = hunk
    if region:
        yield region


def _is_readable(source: Source) -> bool:
    return is_first_party(source) or source.path.endswith(".json")


def _finding(elision: _Elision, change: StepChange, history: History) -> Finding:
    origin, target, lost, stubs = elision.origin, elision.target, elision.lost, elision.stubs
    line = min([*elision.comments, *(it.lines.start for it in stubs)])
    old = next((it for it in origin.outline.functions if lost <= set(it.lines)), None)
    new = next((it for it in target.outline.functions_at(line) if old and it.name == old.name), None)
    function = old if new and all(it in new.lines for it in elision.comments) else None
    if elision.comments:
        stand_in = f"`{shortened(redact(target.lines[elision.comments[0]]), 80)}`"
    else:
        stand_in = "a stub" if function else f"stubs for {shortened(', '.join(it.name for it in stubs), 120)}"
    subject = f"{function.qualified} in {origin.path}" if function else origin.path
    where = "" if origin.path == target.path else f" in {target.path}"
    before, cite = elision.step - 1, history.references
    sources = {it.path: it for it in (target, history.current_source(origin.path)) if it}.values()
    lines_now = sum(len(_code_lines(it, range(len(it.lines)))) for it in sources)
    return Finding(
        Kind.CODE_ELIDED,
        Severity.WARNING,
        change.number,
        f"{counted(len(lost), 'line')} of {subject} were replaced by {stand_in}{where}",
        cite.restore_function(before, function, origin) if function else cite.restore_file(before, origin.path),
        path=target.path,
        function=function.name if function else None,
        line=line + 1,
        related_steps=(before,),
        watched=tuple(dict.fromkeys((target.path, origin.path))),
        evidence={
            "lost": smallest_hashes(significant_hashes(origin.keys[n] for n in lost), _STORED_LINES),
            "comments": [key_hash(target.keys[n]) for n in elision.comments],
            "stubs": [it.qualified for it in stubs],
            # Deleting only the comment brings nothing back.
            "enough_lines": lines_now + max(1, int(_MAX_GAIN * len(lost))) if elision.comments else 0,
        },
    )
