"""The Python API for a project's prompts, steps and findings."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from driftctl.api import results
from driftctl.api.logs import LogReporter, as_drift_errors, log
from driftctl.drift import findings, tree
from driftctl.history import restore
from driftctl.history.blame import blame
from driftctl.history.diff import PromptDiff
from driftctl.history.function_selector import parse_selector
from driftctl.history.grep import compile_pattern, grep
from driftctl.history.prompts import PromptFilter, describe_prompt, list_prompts
from driftctl.history.restore_function import restore_function
from driftctl.history.show import show_file, show_function
from driftctl.history.undo import UndoResult, undo, undo_prompt
from driftctl.model.findings import Kind
from driftctl.model.prompts import Spend
from driftctl.project.deferred import complete_steps
from driftctl.project.open import open_project
from driftctl.project.project import Project as OpenProject
from driftctl.record.snapshot import SnapshotOptions, take_snapshot
from driftctl.storage.location import OpenMode, locate
from driftctl.system.errors import DriftError, UsageError, retry_once
from driftctl.text.decoding import well_formed
from driftctl.text.redaction import redact_name
from driftctl.text.suggestions import did_you_mean
from driftctl.views import json
from driftctl.views.blame import blame_document
from driftctl.views.prompts import detail_document, prompt_document
from driftctl.views.restore import warn_of_restoration

T = TypeVar("T")
AnyPath = str | os.PathLike[str]


class Project:
    """A folder and its store, as `--repo` and `--store` name them. The default is the current folder's project.

    A step is a number or a name, such as "last~2" or a label. A relative path starts at the project's root. Methods
    raise `DriftError` when they fail. Nothing is kept open between calls, so threads may share a project.
    """

    def __init__(self, path: AnyPath | None = None, *, store: AnyPath | None = None) -> None:
        repo, store_dir = (None if it is None else Path(it).expanduser() for it in (path, store))
        with as_drift_errors():
            if repo and not repo.is_dir():
                raise DriftError(f"{repo} is not a folder.")
            self._location = locate(repo, store_dir)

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
        """Record changed files as a step. `cost`, in dollars, and `tokens` count from the task's previous snapshot."""
        if not all(it is None or (math.isfinite(it) and 0 <= it < 1e15) for it in (cost, tokens)):
            raise UsageError(f"cost and tokens must be numbers from 0 up, not {cost!r} and {tokens!r}.")
        label, task, request, actor = (it and well_formed(it) for it in (label, task or None, request, actor))
        options = SnapshotOptions(label, task and redact_name(task), request, actor, Spend(cost, tokens))
        snapshot = self._run(lambda project: take_snapshot(project, options), OpenMode.CREATE)
        return results.Snapshot(
            step=snapshot.step,
            created=snapshot.created,
            session=snapshot.session,
            changes=tuple(_from_json(results.Change, json.change(it)) for it in snapshot.changes),
            skipped={path: str(reason) for path, reason in snapshot.skipped.items()},
            findings=tuple(_from_json(results.Finding, json.finding(it)) for it in snapshot.findings),
            pending=snapshot.pending,
        )

    def prompts(
        self,
        path: AnyPath | None = None,
        *,
        limit: int | None = None,
        since: datetime | None = None,
        session: int | None = None,
        grep: str | None = None,
    ) -> list[results.Prompt]:
        """Return the prompts, oldest first. `limit` keeps the latest, and `path` those that changed it."""
        if limit is not None and limit < 1:
            raise UsageError(f"limit must be at least 1, not {limit!r}.")
        wanted = PromptFilter(
            since.timestamp() if since else None, session, grep, None if path is None else self._path(path)
        )
        listed = self._run(lambda project: list_prompts(project, wanted, limit))
        return [_prompt(prompt_document(it)) for it in listed.prompts]

    def prompt(self, prompt: int | str = "last") -> results.Prompt:
        """Return one prompt in full. It is a number, or "last" or "last~K", which count those that changed files."""
        return _prompt(detail_document(self._run(lambda project: describe_prompt(project, str(prompt))))["prompt"])

    def diff(self, *paths: AnyPath, prompt: int | str) -> bytes:
        """Return the net patch of a prompt's own steps."""
        names = list(map(self._path, paths))
        return self._run(lambda project: b"".join(PromptDiff(project, str(prompt), names).patches()))

    def undo(
        self,
        *steps: int | str,
        prompt: int | str | None = None,
        paths: Sequence[AnyPath] = (),
        dry_run: bool = False,
    ) -> results.Restoration:
        """Take back steps, ranges such as "7-9", or a prompt, and keep all other work. A conflict changes nothing."""
        if (prompt is None) == (not steps) or (paths and steps) or isinstance(paths, str):
            raise UsageError("Give either steps, or a prompt and optionally a list of paths.")

        def work(project: OpenProject) -> UndoResult:
            if steps:
                return undo(project, list(map(str, steps)), dry_run=dry_run)
            return undo_prompt(project, str(prompt), list(map(self._path, paths)), dry_run=dry_run)

        return _restoration(self._run(work, OpenMode.WRITE).restoration)

    def findings(
        self, *, kind: str | None = None, session: int | None = None, all: bool = False
    ) -> list[results.Finding]:
        """Return the open findings, oldest first. With `all`, include the resolved and dismissed ones."""
        if kind is not None and kind not in list(Kind):
            raise UsageError(f"There is no kind of finding {kind}.{did_you_mean(kind, Kind)}")
        kinds = [Kind(kind)] if kind else []
        summary = self._run(
            lambda project: findings.summarize_drift(project, everything=all, session=session, kinds=kinds)
        )
        return [_from_json(results.Finding, json.finding(it)) for it in (summary.shown if all else summary.open)]

    def tree(self, *, session: int | None = None, all: bool = False) -> results.Tree:
        """Return the steps that the current goal applies to. With `all`, include the steps that had an earlier goal."""
        data = json.tree(self._run(lambda project: tree.build_goal_tree(project, session=session, everything=all)))
        return _from_json(results.Tree, data | {"steps": [_from_json(results.TreeStep, it) for it in data["steps"]]})

    def show(self, step: int | str, path: AnyPath | None = None, *, function: str | None = None) -> bytes:
        """Return the exact bytes of a file, or of a function, at a step."""
        if function is not None:
            selectors = parse_selector(function, None if path is None else os.fspath(path), self._path)
            file, _ = self._run(lambda project: show_function(project, str(step), selectors))
        elif path is not None:
            file = self._run(lambda project: show_file(project, str(step), self._path(path)))
        else:
            raise UsageError("Name a path, or a function.")
        if file.stale:
            log.warning("%s is stale: step %d skipped it (%s).", file.path, file.step, file.stale)
        return file.content

    def blame(self, path: AnyPath, *, lines: tuple[int, int] | None = None) -> list[results.BlamedLine]:
        """Return what wrote each line of a file. `lines` are the first and the last to return, counted from 1."""
        found = self._run(lambda project: blame(project, self._path(path), *lines or ()))
        return [_from_json(results.BlamedLine, it) for it in blame_document(found)["lines"]]

    def grep(self, pattern: str | re.Pattern[str], *paths: AnyPath, gone: bool = False) -> list[results.Match]:
        """Search every stored version for a regular expression. With `gone`, leave out what the last step has."""
        compiled = compile_pattern(pattern) if isinstance(pattern, str) else pattern
        found = self._run(lambda project: grep(project, compiled, list(map(self._path, paths)), gone=gone))
        return [_from_json(results.Match, vars(it)) for it in found]

    def restore(
        self, step: int | str, *paths: AnyPath, function: str | None = None, delete: bool = False, dry_run: bool = False
    ) -> results.Restoration:
        """Restore files, a function or the whole project from a step. A snapshot is taken first.

        Files that were added since are removed only with `delete`. If some file could not be written, it raises.
        """
        if function is not None and (delete or len(paths) > 1):
            raise UsageError("A function is restored with at most one path, and without delete.")

        def work(project: OpenProject) -> tuple[restore.Restoration, str | None]:
            if function is None:
                names = list(map(self._path, paths))
                return restore.restore(project, str(step), names, delete=delete, dry_run=dry_run), None
            selectors = parse_selector(function, os.fspath(paths[0]) if paths else None, self._path)
            done = restore_function(project, str(step), selectors, dry_run=dry_run)
            return done.restoration, done.replaced.qualified if done.replaced else None

        return _restoration(*self._run(work, OpenMode.WRITE))

    def _path(self, path: AnyPath) -> str:
        text = os.fspath(path)
        return self._location.path(os.path.join(self.root, text) if text and not text.startswith(":/") else text)

    def _run(self, work: Callable[[OpenProject], T], mode: OpenMode = OpenMode.READ) -> T:
        def attempt() -> T:
            with open_project(self._location, mode, LogReporter()) as project:
                complete_steps(project)
                return work(project)

        with as_drift_errors():
            return retry_once(attempt)


def _prompt(document: Mapping[str, Any]) -> results.Prompt:
    checks = [_from_json(results.Check, it) for it in document["checks"]]
    calls = [_from_json(results.Call, it) for it in document.get("calls", ())]
    return _from_json(results.Prompt, {**document, "checks": checks, "calls": calls})


def _restoration(result: restore.Restoration, replaced: str | None = None) -> results.Restoration:
    warn_of_restoration(LogReporter(), result)
    if result.is_partial:
        path = min(result.not_written.keys() - result.stale.keys())
        rest = f"The rest is restored, and step {result.backup} holds it as it was." if result.step else ""
        raise DriftError(
            f"{path} cannot be backed up ({result.not_written[path]}), so it is not overwritten. {rest}".strip()
        )
    return results.Restoration(
        source=result.source,
        step=result.step,
        backup=result.backup,
        changes=tuple(_from_json(results.Change, json.change(it)) for it in result.changes),
        stale={path: str(reason) for path, reason in result.stale.items()},
        spared=(*result.kept_added, *result.kept_existing),
        replaced=replaced,
        broken_imports=tuple(results.BrokenImport(**it._asdict()) for it in result.broken_imports),
    )


def _from_json(cls: type[T], document: Mapping[str, Any]) -> T:
    """Build a result from a command's JSON. Enum members become plain strings, because the enums are not public."""
    known = {it.name for it in fields(cls)} & document.keys()  # type: ignore[arg-type]
    plain = {name: str(it) if isinstance(it := document[name], str) else it for name in known}
    return cls(**{name: tuple(it) if isinstance(it, list) else it for name, it in plain.items()})
