"""Auditing a transcript while it grows.

The whole file is audited again when it changes, so a torn, truncated or replaced one needs no special care, and the
findings are those of `audit`. Pauses in between keep that to a fifth of one processor.
"""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.guard.audit import audit_runs
from driftctl.guard.auditor.command import AuditedCall, AuditInput, ask_auditor
from driftctl.guard.rules.claims import claims_in
from driftctl.guard.rules.timed_rules import MAX_CLAIMS
from driftctl.model.calls import Message, RuleHit, Run
from driftctl.system.errors import DriftError
from driftctl.system.file_stamps import path_stamp, stat_or_none
from driftctl.system.reporter import Reporter
from driftctl.toolcalls.call_summary import has_failed
from driftctl.toolcalls.tool_input import input_text
from driftctl.transcripts.read_runs import read_runs

_POLL_SECONDS, _PAUSE_FACTOR = 0.25, 4
_QUIET_SECONDS = 120
"""A run that has ended with a message, and has had no event for this long, is taken to be over."""


class FollowedHit(NamedTuple):
    run: str
    hit: RuleHit


class Follower:
    def __init__(self, file: Path, settings: Settings, root: Path, reporter: Reporter) -> None:
        if not file.is_file():
            problem = "it is not a regular file" if os.path.lexists(file) else "there is no such file"
            raise DriftError(f"Cannot follow {file}: {problem}. Name a transcript.")
        self._file, self._settings, self._root, self._reporter = file, settings, root, reporter
        self._stamp: int | None = None
        self._recheck_at: float | None = None
        """When a run that may be over will count as such."""
        self._reported: set[object] = set()
        self._objections: dict[object, list[RuleHit]] = {}
        self._audited: tuple[object, Sequence[str], float] = None, (), 0
        """The run that the audit command last saw, with its claims and the time."""

    def follow(self) -> Iterator[FollowedHit]:
        """Yield each finding once, for ever. A file that cannot be read is an error only at the start."""
        yield from self.poll(is_first=True)
        while True:
            began = time.process_time()
            yield from self.poll()
            time.sleep(max(_POLL_SECONDS, _PAUSE_FACTOR * (time.process_time() - began)))

    def poll(self, *, is_first: bool = False) -> Iterator[FollowedHit]:
        stamp = path_stamp(self._file)
        if stamp is None or (stamp == self._stamp and time.time() < (self._recheck_at or float("inf"))):
            return
        self._stamp, self._recheck_at = stamp, None
        try:
            runs = list(read_runs(self._file, self._settings.limits_transcript_line))
        except DriftError as error:
            if is_first and not self._may_be_torn():
                raise
            if not self._may_be_torn():
                self._reporter.warn(str(error))
            return
        latest = {run.conversation: run for run in runs}.values()
        open_runs = {run.name for run in latest if not self._is_over(run)}
        yield from self._new_hits(runs, open_runs)
        main = next((run for run in reversed(runs) if not run.is_subagent), None)
        if main and self._ask_auditor(main, is_over=main.name not in open_runs):
            yield from self._new_hits(runs, open_runs)

    def _new_hits(self, runs: Sequence[Run], open_runs: set[str]) -> Iterator[FollowedHit]:
        objections = {run.name: self._objections.get(_identity(run), ()) for run in runs}
        for run, hits in audit_runs(runs, self._settings, open_runs, objections):
            for hit in hits:
                # Codex's calls are renumbered once a script turns out to be only a wrapper for them.
                call = (hit.call and run.calls[hit.call - 1].id) or hit.call
                if (key := (_identity(run), hit.kind, hit.message, call)) not in self._reported:
                    self._reported.add(key)
                    yield FollowedHit(run.name, hit)

    def _may_be_torn(self) -> bool:
        """Whether the file may only be waiting for the rest of its first line."""
        try:
            with self._file.open("rb") as file:
                line = file.readline(self._settings.limits_transcript_line)
                return line.lstrip().startswith((b"{", b"[")) and not file.read(1)
        except OSError:
            return False

    def _is_over(self, run: Run) -> bool:
        if not run.ended_by_itself:
            return False
        over_at = (run.times[-1].ended if run.times else _modified(self._file)) + _QUIET_SECONDS
        if over_at > time.time():
            self._recheck_at = min(over_at, self._recheck_at or over_at)
        return over_at <= time.time()

    def _ask_auditor(self, run: Run, *, is_over: bool) -> bool:
        """Give new claims to the audit command, as often as hooks would. Return whether it objects."""
        if not self._settings.guard_audit_command:
            return False
        said = (it.text for it in run.events if isinstance(it, Message) and not it.is_reasoning)
        claims = list(dict.fromkeys(claim.sentence for text in said for claim in claims_in(text)))[-MAX_CLAIMS:]
        started, now = (run.times[0].made, run.times[-1].ended) if run.times else (0, 0)
        known, since = self._audited[1:] if self._audited[0] == _identity(run) else ([], started)
        if claims == known or not (is_over or 0 < self._settings.guard_claims_interval <= now - since):
            return False
        self._audited = _identity(run), claims, now
        ended = [it for it in run.calls if not it.cancelled]
        calls = [
            AuditedCall(it.tool, input_text(it.tool, it.input), "fail" if has_failed(it) else "ok") for it in ended
        ]
        try:
            hit = ask_auditor(self._settings, self._root, AuditInput(run.request, claims, calls, None))
        except (DriftError, OSError) as error:
            self._reporter.warn(str(error))
            return False
        if hit:
            self._objections.setdefault(_identity(run), []).append(hit._replace(call=len(run.calls)))
        return bool(hit)


def _identity(run: Run) -> object:
    """Tell a run from the one that has its name after the file is replaced."""
    return run.task or run.name, run.is_subagent and run.name, run.request, run.times[0].made if run.times else None


def _modified(file: Path) -> float:
    return status.st_mtime if (status := stat_or_none(file)) else 0
