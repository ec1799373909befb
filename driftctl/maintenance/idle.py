"""What the daemon and the proxy's worker do for their project between requests."""

import gc
import importlib
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from subprocess import Popen

from driftctl.config.files import load_config
from driftctl.config.settings import Settings
from driftctl.drift.analyzer import analyze_when_idle
from driftctl.drift.heuristics.requests import Action, action_patterns
from driftctl.drift.parse_ahead import ParseAhead, parse_versions
from driftctl.maintenance.gc import is_due
from driftctl.project.inotify_detector import InotifyDetector
from driftctl.project.open import ProjectCache, open_project
from driftctl.project.project import Project
from driftctl.source.function_parser import load_grammar
from driftctl.source.languages import language_of
from driftctl.storage.error_log import log_error
from driftctl.storage.location import Location
from driftctl.system.errors import DriftError
from driftctl.system.spawn import spawn_self
from driftctl.text import redaction

_ANALYSIS_SLICE, _ANALYSIS_PAUSE = 0.04, 0.01
"""Seconds of analysis at a time, and the pause in which a request can arrive."""
_CHECKPOINT_ROWS = 200
"""After the analysis has written this many rows, the databases are checkpointed between requests."""
_TICK = 1.0
_GC_DELAY = 30.0
_LOCK_TIMEOUT = 0.1
_SAMPLED_FILES, _MIN_LANGUAGE_SHARE = 1000, 0.02
_HOOK_MODULES = (
    *("driftctl.guard.on_turn", "driftctl.guard.rules.run_rules", "driftctl.guard.rules.false_claims"),
    *("driftctl.toolcalls.call_summary", "driftctl.record.evidence", "driftctl.source.modules.broken", "markdown_it"),
)
_PRICES_MODULE = "driftctl.transcripts.bundled_prices"


class IdleWorker:
    """Keeps a project open, analyzes its backlog and starts `gc`. Use it from one thread."""

    def __init__(self, location: Location, settings: Settings) -> None:
        self.settings = settings
        self.change_detector = InotifyDetector(location)
        self._location = location
        self._cache = ProjectCache(location, self.change_detector, analyzes_when_idle=True)
        self.parse_ahead = ParseAhead()
        self._gc_process: Popen[bytes] | None = None
        self._ticked_at = time.monotonic()
        self.on_request()

    def close(self) -> None:
        self._cache.close()
        self.change_detector.close()

    def warm_up(self) -> None:
        """Scan three times: twice to set up inotify and git's state stamps, and once for what changed meanwhile."""
        for _ in range(3):
            self._run_ignoring_errors(self._scan)
        self._run_ignoring_errors(_preload)
        gc.freeze()

    def on_request(self) -> None:
        self._requested_at = time.monotonic()
        self._may_have_backlog = self._may_need_gc = True
        self.parse_ahead.reset()

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._requested_at

    @property
    def timeout(self) -> float:
        """Return how long to wait for a request before the next `idle_tick`."""
        if self.parse_ahead.paths:
            return 0
        return _ANALYSIS_PAUSE if self._may_have_backlog else _TICK

    def idle_tick(self) -> bool:
        """Do a short piece of background work. Return whether it included the work that is due once a second."""
        if self.parse_ahead.paths:
            path = self.parse_ahead.paths.popleft()
            self._run_ignoring_errors(lambda project: parse_versions(project, path))
            return False
        if self._may_have_backlog:
            self._may_have_backlog = False
            self._run_ignoring_errors(self._analyze)
        if time.monotonic() - self._ticked_at < _TICK:
            return False
        self._ticked_at = time.monotonic()
        self._cache.drop_replaced()
        with suppress(DriftError, OSError):
            self.settings = load_config(self._location.root).settings
            self.change_detector.recheck_batch()
        is_gc_running = self._gc_process and self._gc_process.poll() is None
        if self._may_need_gc and not is_gc_running and self.idle_seconds > _GC_DELAY:
            self._may_need_gc = False
            self._run_ignoring_errors(self._start_gc)
        return True

    def _scan(self, project: Project) -> None:
        with project.locked():
            self.change_detector.find_candidates(project.index, project.settings)

    def _analyze(self, project: Project) -> None:
        self._may_have_backlog = analyze_when_idle(project, _ANALYSIS_SLICE)
        # SQLite would do this in whichever commit fills a log, and double the time of that hook.
        if not self._may_have_backlog and project.index.analysis.changes_since_checkpoint >= _CHECKPOINT_ROWS:
            for db in (project.index.analysis, project.index.db, project.journal.db):
                db.checkpoint()

    def _start_gc(self, project: Project) -> None:
        if is_due(project):
            self._gc_process = spawn_self(["store", "gc", "--auto", *self._location.explicit_options])

    def _run_ignoring_errors(self, work: Callable[[Project], None]) -> None:
        try:
            with open_project(self._location, settings=self.settings, lock_timeout=_LOCK_TIMEOUT) as project:
                work(project)
        except (DriftError, OSError):
            pass  # The next request meets the same error, and reports it.
        except Exception as error:
            log_error(self._location.root, error)


def _preload(project: Project) -> None:
    """Load what the first edit would otherwise wait for: the project's main grammars, and what hooks use."""
    languages = Counter(language_of(path, b"") for path in project.index.steps.sample_paths(_SAMPLED_FILES))
    for language, count in languages.items():
        if language and count >= _MIN_LANGUAGE_SHARE * languages.total():
            load_grammar(language)
    latest = project.journal.most_recently_active()
    if latest and latest.task and project.journal.runs.last_snapshot().step:
        modules = _HOOK_MODULES if project.journal.replies.price_cards() else (*_HOOK_MODULES, _PRICES_MODULE)
        for name in modules:
            importlib.import_module(name)
        redaction.compile_patterns()
        for action in Action:
            action_patterns(action)
