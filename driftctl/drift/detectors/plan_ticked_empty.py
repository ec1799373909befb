"""An item of the plan is ticked, and no work stands behind it."""

from collections.abc import Iterator

from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.goal import Item
from driftctl.model.source import Source
from driftctl.model.steps import BASELINE, Entry
from driftctl.text.decoding import read_text
from driftctl.text.markdown import checklist
from driftctl.text.phrases import shortened
from driftctl.text.words import content_words, count_stems

_STEPS_SEARCHED = 200
_MATCHING_SHARE = 0.5


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    for file in change.blamed:
        if not file.before or not file.after or not history.settings.is_plan_file(file.path):
            continue
        for item in _ticked(_items(file.before), _items(file.after)):
            since = _last_tick_or_appearance(item, file.old_path, history)
            worked = not all(map(history.settings.is_plan_file, history.paths_changed_since(since, limit=10)))
            if not worked and not _matches_work(item, history):
                yield Finding(
                    Kind.PLAN_TICKED_EMPTY,
                    Severity.WARNING,
                    change.number,
                    f'"{shortened(item, 80)}" is ticked in {file.path}, '
                    f"with no other file changed since {history.cite.step(since)}",
                    history.cite.diff(since, change.number),
                    path=file.path,
                    related_steps=(since,),
                    mark=item,
                    watched=(file.path,),
                )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """The tick is taken back, or the work follows right after it."""
    file = change.by_path.get(finding.path or "")
    unticked = bool(file and file.after and Item(finding.mark, done=False) in _items(file.after))
    return change.number > finding.step and (unticked or _matches_work(finding.mark, history))


def _items(source: Source) -> list[Item]:
    return checklist(read_text(source.raw))


def _ticked(before: list[Item], after: list[Item]) -> list[str]:
    """An item may be struck through or annotated as it is ticked."""
    waiting = [it.text for it in before if not it.done and after.count(it) < before.count(it)]
    done = [it.text for it in after if it.done and after.count(it) > before.count(it)]
    return [text for text in dict.fromkeys(waiting) if any(text in other for other in done)]


def _last_tick_or_appearance(item: str, path: str, history: History) -> int:
    def items(entry: Entry | None) -> list[Item]:
        return _items(history.source(path, entry.blob)) if entry else []

    appeared = BASELINE
    for step, version in reversed(history.versions(path)[-_STEPS_SEARCHED:]):
        before, after = items(version.before), items(version.after)
        if _ticked(before, after):
            return step
        if appeared == BASELINE and all(it.text != item for it in before):
            # Work that came in one step with the plan may be the item's.
            appeared = max(BASELINE, step - 1)
    return appeared


def _matches_work(item: str, history: History) -> bool:
    words = content_words(item).keys()
    return any(
        len(words & (work.words.keys() | count_stems(work.path).keys())) >= max(1, _MATCHING_SHARE * len(words))
        for work in history.recent_work(_STEPS_SEARCHED)
        if not history.settings.is_plan_file(work.path) and not history.settings.goal_files_among([work.path])
    )
