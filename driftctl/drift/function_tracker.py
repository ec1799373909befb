"""Each function keeps one identity for life: from step to step, and across a removal and a return."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftctl.drift.history import MOVE_WINDOW
from driftctl.model.changes import ChangeType, FileChange, FunctionChange, Removal
from driftctl.model.source import Function, Source
from driftctl.model.steps import BASELINE
from driftctl.project.project import Project
from driftctl.source.function_diff import compare_functions, is_tracked
from driftctl.source.removed_functions import lookup_keys, resemblance
from driftctl.storage.index.functions import Event, Tracked
from driftctl.system.paths import encode


def first_seen(source: Source, step: int = BASELINE) -> list[Tracked]:
    """New identities. They are made from where a function is, so a rebuilt index gives the same ones."""
    seed = hashlib.blake2b(encode(f"{step} {source.blob} {source.path}"), digest_size=6).hexdigest()
    return [Tracked(f"{seed}-{n}", step, source.path, source.blob, n) for n in range(len(source.outline.functions))]


class Identities:
    """One step's effect on the functions."""

    def __init__(self, project: Project, step: int) -> None:
        self._lineage = project.index.functions
        self._sources = project.sources
        self._step = step
        self._records: dict[Function, Tracked] = {}

    def update(self, files: Sequence[FileChange]) -> list[FunctionChange]:
        tracked = [file for file in files if is_tracked(file)]
        known = {file.old_path: self._known(file.before) for file in tracked if file.before}
        for source in (file.after for file in tracked if file.after):
            self._records.update(zip(source.outline.functions, first_seen(source, self._step), strict=True))
        comparison = compare_functions(tracked, known)
        for new, old in comparison.origins.items():
            self._inherit(new, self._records[old].identity, self._records[old].born)
        returns = self._returns([it.function for it in comparison.changes if it.fate is ChangeType.ADDED])
        for file in files:
            self._lineage.track(file.old_path, None)
        for path, functions in comparison.present.items():
            self._lineage.track(path, [self._records[function] for function in functions])
        changes = [
            replace(it, identity=record.identity, born=record.born, returns=returns.get(it.function))
            for it in comparison.changes
            for record in [self._records[it.function]]
        ]
        changes = list(self._with_late_moves(changes))
        for gone in (it for it in changes if it.fate is ChangeType.REMOVED):
            self._lineage.add_removal(
                Removal(gone.identity, gone.born, self._step, gone.function), lookup_keys(gone.function)
            )
        self._lineage.add_events(self._step, changes)
        return changes

    def _known(self, source: Source) -> list[Function]:
        records = self._lineage.tracked(source.path)
        functions = []
        for record in first_seen(source) if records is None else records:
            if (record.path, record.blob) == (source.path, source.blob):
                function = source.outline.functions[record.position]
            else:  # A syntax error hides it, so it is read from the last version that showed it.
                function = replace(self._function(record), path=source.path)
            self._records[function] = record
            functions.append(function)
        return functions

    def _function(self, record: Tracked) -> Function:
        return self._sources.get(record.path, record.blob).outline.functions[record.position]

    def _inherit(self, function: Function, identity: str, born: int) -> None:
        self._records[function] = self._records[function]._replace(identity=identity, born=born)

    def _returns(self, added: Sequence[Function]) -> dict[Function, Removal]:
        scored = [
            (score, removal.step, function, removal)
            for function in added
            for removal in self._lineage.removals(lookup_keys(function))
            if (score := resemblance(removal.function, function))
        ]
        found: dict[Function, Removal] = {}
        taken = set()
        for _, _, function, removal in sorted(scored, key=lambda it: it[:2], reverse=True):
            if function not in found and removal.identity not in taken:
                found[function] = removal
                taken.add(removal.identity)
                self._inherit(function, removal.identity, removal.born)
                self._lineage.forget_removal(removal.identity)
        return found

    def _with_late_moves(self, changes: Sequence[FunctionChange]) -> Iterator[FunctionChange]:
        """A function that was copied elsewhere just before it was removed has moved."""
        copies: dict[str | None, list[Event]] = defaultdict(list)
        if any(change.fate is ChangeType.REMOVED for change in changes):
            for event in self._lineage.additions(self._step - MOVE_WINDOW, self._step - 1):
                for key in (event.digest, event.after.name if event.after else None):
                    copies[key].append(event)
        merged: dict[str, FunctionChange] = {}
        for change in changes:
            old = change.function
            for event in (*copies[old.digest], *copies[old.name])[:10] if change.fate is ChangeType.REMOVED else ():
                if event.identity not in merged and (new := self._take_over(event, change)):
                    moved = (old.path, old.container) != (new.path, new.container)
                    merged[event.identity] = replace(
                        change, fate=ChangeType.MOVED if moved else ChangeType.RENAMED, after=new
                    )
                    break
        settled = {change.identity for change in merged.values()}
        yield from merged.values()
        yield from (change for change in changes if change.identity not in settled and change.identity not in merged)

    def _take_over(self, addition: Event, removed: FunctionChange) -> Function | None:
        assert addition.after
        records = self._lineage.tracked(addition.after.path) or []
        for position, record in enumerate(records):
            if (record.identity, record.born) == (addition.identity, addition.step) and record.born > removed.born:
                if not resemblance(removed.function, copy := self._function(record)):
                    return None
                records[position] = record._replace(identity=removed.identity, born=removed.born)
                self._lineage.track(addition.after.path, records)
                self._lineage.merge(addition.identity, removed.identity)
                return copy
        return None
