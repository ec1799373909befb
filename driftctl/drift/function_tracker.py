"""Gives each function an identity that lasts from step to step, even if it is removed and added again."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from driftctl.drift.history import LONG_MOVE_WINDOW, MOVE_WINDOW
from driftctl.model.changes import ChangeType, FileChange, FunctionChange, Removal
from driftctl.model.source import Function, Source
from driftctl.model.steps import BASELINE
from driftctl.project.project import Project
from driftctl.source.function_diff import Matches, compare_functions, is_tracked
from driftctl.source.removed_functions import lookup_keys, similarity_to_removed
from driftctl.storage.index.functions import FunctionEvent, TrackedFunction
from driftctl.system.paths import encode
from driftctl.text.similarity import token_similarity

_MIN_LATE_SIMILARITY = 0.6
"""After MOVE_WINDOW steps, a namesake that is less alike is a function of its own, such as another adapter's."""


def initial_identities(source: Source) -> list[TrackedFunction]:
    """Return the identities of the functions in a file that has not changed since it was first seen."""
    prefix, positions = _identity_prefix(source, BASELINE), range(len(source.outline.functions))
    return [TrackedFunction(f"{prefix}-{n}", BASELINE, source.path, source.blob, n) for n in positions]


def _identity_prefix(source: Source, step: int) -> str:
    """It is deterministic, so a rebuilt index gets the same identities."""
    return hashlib.blake2b(encode(f"{step} {source.blob} {source.path}"), digest_size=6).hexdigest()


class FunctionTracker:
    """Applies one step's changes to the index's function table."""

    def __init__(self, project: Project, step: int) -> None:
        self._table = project.index.functions
        self._sources = project.sources
        self._step = step
        self._records: dict[Function, TrackedFunction] = {}

    def update(self, files: Sequence[FileChange], matches: Matches | None = None) -> list[FunctionChange]:
        tracked = [file for file in files if is_tracked(file)]
        previous = {file.old_path: self._load_functions(file.before) for file in tracked if file.before}
        comparison = compare_functions(tracked, previous, matches)
        for source in (file.after for file in tracked if file.after):
            self._add_records(source, comparison.origins)
        readded = self._match_removals([it.function for it in comparison.changes if it.change_type is ChangeType.ADDED])
        for path in {file.old_path for file in files} - comparison.present.keys():
            self._table.track(path, None)
        for path, functions in comparison.present.items():
            self._table.track(path, [self._records[function] for function in functions])
        changes = [
            replace(change, identity=record.identity, added_at=record.added_step, undoes=readded.get(change.function))
            for change in comparison.changes
            for record in [self._records[change.function]]
        ]
        changes = self._merge_copies(changes)
        for change in (it for it in changes if it.change_type is ChangeType.REMOVED):
            removal = Removal(change.identity, change.added_at, self._step, change.function)
            self._table.add_removal(removal, lookup_keys(change.function))
        self._table.add_events(self._step, changes)
        return changes

    def _load_functions(self, source: Source) -> list[Function]:
        records = self._table.tracked(source.path)
        functions = []
        for record in initial_identities(source) if records is None else records:
            if (record.path, record.blob) == (source.path, source.blob):
                function = source.outline.functions[record.position]
            else:  # A syntax error hides the function, so read it from the last version in which it parsed.
                function = replace(self._function_of(record), path=source.path)
            self._records[function] = record
            functions.append(function)
        return functions

    def _add_records(self, source: Source, origins: Mapping[Function, Function]) -> None:
        """Give a new version's functions the identities of their earlier versions, or else new ones."""
        prefix = _identity_prefix(source, self._step)
        for position, function in enumerate(source.outline.functions):
            old = origins.get(function)
            identity, added_step = self._records[old][:2] if old else (f"{prefix}-{position}", self._step)
            self._records[function] = TrackedFunction(identity, added_step, source.path, source.blob, position)

    def _function_of(self, record: TrackedFunction) -> Function:
        return self._sources.get(record.path, record.blob).outline.functions[record.position]

    def _match_removals(self, added: Sequence[Function]) -> dict[Function, Removal]:
        """Pair added functions with removed ones that they resemble, and give them their old identities back."""
        scored = [
            (score, removal.step, function, removal)
            for function in added
            for removal in self._table.removals(lookup_keys(function))
            if (score := similarity_to_removed(removal.function, function))
        ]
        matches: dict[Function, Removal] = {}
        taken = set()
        for _, _, function, removal in sorted(scored, key=lambda it: it[:2], reverse=True):
            if function not in matches and removal.identity not in taken:
                matches[function] = removal
                taken.add(removal.identity)
                record = self._records[function]
                self._records[function] = record._replace(identity=removal.identity, added_step=removal.added_at)
                self._table.delete_removal(removal.identity)
        return matches

    def _merge_copies(self, changes: Sequence[FunctionChange]) -> list[FunctionChange]:
        """Turn a removal into a move or rename if a recent step added a copy of the function."""
        removals = [change for change in changes if change.change_type is ChangeType.REMOVED]
        copies: dict[str | None, list[FunctionEvent]] = defaultdict(list)
        for event in self._table.additions(self._step - LONG_MOVE_WINDOW, self._step - 1) if removals else ():
            for key in (event.digest, _plain_name(event.after.name) if event.after else None):
                copies[key].insert(0, event)
        merged: dict[str, FunctionChange] = {}
        for change in removals:
            old = change.function
            for event in (*copies[old.digest], *copies[_plain_name(old.name)])[:10]:
                if event.identity not in merged and (new := self._transfer_identity(event, change)):
                    is_moved = (old.path, old.container) != (new.path, new.container)
                    change_type = ChangeType.MOVED if is_moved else ChangeType.RENAMED
                    merged[event.identity] = replace(change, change_type=change_type, after=new)
                    break
        replaced = {*merged, *(change.identity for change in merged.values())}
        return [*merged.values(), *(change for change in changes if change.identity not in replaced)]

    def _transfer_identity(self, addition: FunctionEvent, removed: FunctionChange) -> Function | None:
        """If the added function is a copy of the removed one, give it that one's identity and return it."""
        location = self._table.events(addition.identity)[-1].after
        if not location:
            return None
        records = self._table.tracked(location.path) or []
        for position, record in enumerate(records):
            if record.identity == addition.identity and removed.added_at < record.added_step == addition.step:
                if not similarity_to_removed(removed.function, copy := self._function_of(record)):
                    return None
                is_late = self._step - addition.step > MOVE_WINDOW
                if is_late and token_similarity(removed.function.body, copy.body) < _MIN_LATE_SIMILARITY:
                    return None
                records[position] = record._replace(identity=removed.identity, added_step=removed.added_at)
                self._table.track(location.path, records)
                self._table.merge(addition.identity, removed.identity)
                return copy
        return None


def _plain_name(name: str) -> str:
    """Drop the case and underscores, which change when a function is exported from its new module."""
    return name.replace("_", "").lower()
