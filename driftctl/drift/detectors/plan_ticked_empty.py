"""Reports a plan item that is ticked although no work was done for it."""

from collections.abc import Iterator

from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.goal import ChecklistItem
from driftctl.model.source import Source
from driftctl.model.steps import BASELINE
from driftctl.text.decoding import read_text
from driftctl.text.markdown import checklist
from driftctl.text.phrases import shortened
from driftctl.text.redaction import redact
from driftctl.text.words import content_words, count_stems

_MAX_STEPS = 200
_MIN_WORD_SHARE = 0.5


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    for file in change.authored:
        if not file.before or not file.after or not history.settings.is_plan_file(file.path):
            continue
        for item in _newly_ticked(_items(file.before), _items(file.after)):
            since = _reference_step(item, file.old_path, history)
            has_work = not all(map(history.settings.is_plan_file, history.paths_changed_since(since, limit=10)))
            if not has_work and not _matches_work(item, history):
                yield Finding(
                    Kind.PLAN_TICKED_EMPTY,
                    Severity.WARNING,
                    change.number,
                    f'"{shortened(redact(item), 80)}" is ticked in {file.path}, '
                    f"with no other file changed since {history.references.step(since)}",
                    history.references.diff(since, change.number),
                    path=file.path,
                    related_steps=(since,),
                    mark=item,
                    watched=(file.path,),
                )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the item is unticked again, or a later step does work that matches it."""
    file = change.by_path.get(finding.path or "")
    unticked = bool(file and file.after and ChecklistItem(finding.mark, done=False) in _items(file.after))
    return change.number > finding.step and (unticked or _matches_work(finding.mark, history))


def _items(source: Source) -> list[ChecklistItem]:
    return checklist(read_text(source.raw))


def _newly_ticked(before: list[ChecklistItem], after: list[ChecklistItem]) -> list[str]:
    """Return the items that went from unticked to ticked, even if they were also struck through or annotated."""
    pending = [it.text for it in before if not it.done and after.count(it) < before.count(it)]
    done = [it.text for it in after if it.done and after.count(it) > before.count(it)]
    return [text for text in dict.fromkeys(pending) if any(text in other for other in done)]


def _reference_step(item: str, path: str, history: History) -> int:
    """Return the last step that ticked anything in the plan, or else the step before the item was added."""
    appeared = BASELINE
    for step, version in reversed(history.versions(path)[-_MAX_STEPS:]):
        before, after = (_items(history.source(path, it.blob)) if it else [] for it in (version.before, version.after))
        if _newly_ticked(before, after):
            return step
        if appeared == BASELINE and all(it.text != item for it in before):
            # Work done in the step that added the item may belong to it.
            appeared = max(BASELINE, step - 1)
    return appeared


def _matches_work(item: str, history: History) -> bool:
    words = content_words(item).keys()
    return any(
        len(words & (work.words.keys() | count_stems(work.path).keys())) >= max(1, _MIN_WORD_SHARE * len(words))
        for work in history.recent_work(_MAX_STEPS)
        if not history.settings.is_goal_or_plan(work.path)
    )
