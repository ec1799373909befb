"""A project's steps and findings, for programs."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from driftctl.api import results
from driftctl.api.logs import Logged, as_drift_errors, log
from driftctl.drift import findings, tree
from driftctl.history import restore
from driftctl.history.function_lookup import show_function
from driftctl.history.function_selector import parse_selector
from driftctl.history.restore_function import restore_function
from driftctl.model.findings import Kind
from driftctl.model.steps import Spend
from driftctl.project import project as stores
from driftctl.project.open import open_project
from driftctl.record import snapshot as record
from driftctl.storage.location import OpenMode, locate
from driftctl.system.errors import DriftError, UsageError, retry_once
from driftctl.text.decoding import well_formed
from driftctl.text.suggestions import did_you_mean
from driftctl.views import json

T = TypeVar("T")
AnyPath = str | os.PathLike[str]


class Project:
    """A folder and its store, as `--repo` and `--store` name them. By default, the project around the current folder.

    A step is a number or a name, such as "last~2" or a label. A relative path is from the project's root. Methods
    raise `DriftError` for what cannot be done. Nothing is kept open between them, so threads may share a project.
    """

    def __init__(self, path: AnyPath | None = None, *, store: AnyPath | None = None) -> None:
        repo, folder = (None if it is None else Path(it).expanduser() for it in (path, store))
        with as_drift_errors():
            if repo and not repo.is_dir():
                raise DriftError(f"{repo} is not a folder.")
            self._location = locate(repo, folder)

    def __repr__(self) -> str:
        return f"driftctl.Project({str(self.root)!r})"

    @property
    def root(self) -> Path:
        return self._location.root

    def snapshot(
        self,
        label: str | None = None,
        *,
        task: str | None = None,
        request: str | None = None,
        actor: str | None = None,
        cost: float | None = None,
        tokens: int | None = None,
    ) -> results.Snapshot:
        """Record the files as a step, if they changed. `cost`, in dollars, and `tokens` are since the task's last."""
        if not all(it is None or (math.isfinite(it) and 0 <= it < 1e15) for it in (cost, tokens)):
            raise UsageError(f"cost and tokens must be numbers from 0 up, not {cost!r} and {tokens!r}.")
        label, task, request, actor = (it and well_formed(it) for it in (label, task or None, request, actor))
        options = record.SnapshotOptions(label, task, request, actor, Spend(cost, tokens))
        taken = self._do(lambda project: record.take_snapshot(project, options), OpenMode.CREATE)
        return results.Snapshot(
            step=taken.step,
            created=taken.created,
            session=taken.session,
            changes=tuple(_result(results.Change, json.change(it)) for it in taken.changes),
            skipped={path: str(why) for path, why in taken.skipped.items()},
            findings=tuple(_result(results.Finding, json.finding(it)) for it in taken.findings),
            pending=taken.pending,
        )

    def findings(
        self, *, kind: str | None = None, session: int | None = None, all: bool = False
    ) -> list[results.Finding]:
        """The open findings, oldest first. With `all`, the resolved and the dismissed too."""
        if kind is not None and kind not in list(Kind):
            raise UsageError(f"There is no kind of finding {kind}.{did_you_mean(kind, Kind)}")
        kinds = [Kind(kind)] if kind else []
        found = self._do(
            lambda project: findings.summarize_drift(project, everything=all, session=session, kinds=kinds)
        )
        return [_result(results.Finding, json.finding(it)) for it in (found.shown if all else found.open)]

    def tree(self, *, session: int | None = None, all: bool = False) -> results.Tree:
        """The steps that the current goal applies to. With `all`, every step, under whichever goal it had."""
        grown = json.tree(self._do(lambda project: tree.build_goal_tree(project, session=session, everything=all)))
        return _result(results.Tree, grown | {"steps": [_result(results.TreeStep, it) for it in grown["steps"]]})

    def show(self, step: int | str, path: AnyPath | None = None, *, function: str | None = None) -> bytes:
        """The exact bytes of a file, or of a function, at a step."""
        if function is not None:
            meanings = parse_selector(function, None if path is None else os.fspath(path), self._path)
            shown, _ = self._do(lambda project: show_function(project, str(step), meanings))
        elif path is not None:
            shown = self._do(lambda project: restore.show(project, str(step), self._path(path)))
        else:
            raise UsageError("Name a path, or a function.")
        if shown.stale:
            log.warning("%s is stale: step %d skipped it (%s).", shown.path, shown.step, shown.stale)
        return shown.content

    def restore(
        self, step: int | str, *paths: AnyPath, function: str | None = None, delete: bool = False, dry_run: bool = False
    ) -> results.Restoration:
        """Put files, a function or the whole project back as they were. The present is recorded first.

        Files that were added since are removed only with `delete`. If some file could not be written, it raises.
        """
        if function is not None and (delete or len(paths) > 1):
            raise UsageError("A function is restored with at most one path, and without delete.")

        def work(project: stores.Project) -> restore.Restoration:
            if function is None:
                return restore.restore(project, str(step), list(map(self._path, paths)), delete=delete, dry_run=dry_run)
            meanings = parse_selector(function, os.fspath(paths[0]) if paths else None, self._path)
            return restore_function(project, str(step), meanings, dry_run=dry_run).restoration

        done = self._do(work, OpenMode.WRITE)
        if done.is_partial:
            path = min(done.left.keys() - done.stale.keys())
            rest = f"The rest is restored, and step {done.backup} holds it as it was." if done.step else ""
            raise DriftError(
                f"{path} cannot be backed up ({done.left[path]}), so it is not overwritten. {rest}".strip()
            )
        return results.Restoration(
            source=done.source,
            step=done.step,
            backup=done.backup,
            changes=tuple(_result(results.Change, json.change(it)) for it in done.changes),
            stale={path: str(why) for path, why in done.stale.items()},
            spared=tuple(done.spared),
        )

    def _path(self, path: AnyPath) -> str:
        text = os.fspath(path)
        return self._location.path(os.path.join(self.root, text) if text and not text.startswith(":/") else text)

    def _do(self, work: Callable[[stores.Project], T], mode: OpenMode = OpenMode.READ) -> T:
        def attempt() -> T:
            with open_project(self._location, mode, Logged()) as project:
                return work(project)

        with as_drift_errors():
            return retry_once(attempt)


def _result(kind: type[T], document: Mapping[str, Any]) -> T:
    """With plain strings for the members of enums, which are not public."""
    known = {it.name for it in fields(kind)} & document.keys()  # type: ignore[arg-type]
    plain = {name: str(it) if isinstance(it := document[name], str) else it for name in known}
    return kind(**{name: tuple(it) if isinstance(it, list) else it for name, it in plain.items()})
