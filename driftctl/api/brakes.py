"""A brake for an agent that is written in Python."""

import inspect
import os
import threading
import weakref
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

from driftctl.api import tasks, tools
from driftctl.api.claude_agent import sdk_hooks
from driftctl.api.logs import LogReporter, as_drift_errors, log
from driftctl.api.results import Calibration
from driftctl.api.tasks import Task
from driftctl.guard.brake.named_brake import NamedBrake
from driftctl.model.runs import Measure
from driftctl.system.errors import UsageError
from driftctl.text.redaction import redact_name

F = TypeVar("F", bound=Callable[..., Any])
_MAX_TASK_NAME = 200


class Brake:
    """A limit on the length of an agent's runs, made by `driftctl.brake`. Threads and asyncio tasks may share it."""

    def __init__(self, name: str, *, budget: int | None = None, ask: Callable[[str], object] | None = None) -> None:
        if not isinstance(name, str):
            raise UsageError(f"A brake's name must be a string, not {type(name).__name__}.")
        if budget is not None and (type(budget) is not int or budget < 1):
            raise UsageError(f"budget must be a whole number of calls above 0, not {budget!r}.")
        if ask is not None and (not callable(ask) or inspect.iscoroutinefunction(ask)):
            raise UsageError("ask must be a non-async function that takes a question and returns whether to continue.")
        self.name = name
        self._brake = NamedBrake(name, budget or 0, LogReporter())
        self._ask = ask
        self._latest_task: Callable[[], Task | None] = lambda: None
        self._has_warned = False

    def __repr__(self) -> str:
        return f"driftctl.brake({self.name!r})"

    def task(self, name: object = None) -> Task:
        """Return a run to use in `with` or `async with`. Calibration treats runs with the same name as one job."""
        task = Task(self._brake, "" if name is None else _stored_name(str(name)), self._ask)
        self._latest_task = weakref.ref(task)
        return task

    @property
    def current(self) -> Task | None:
        """The task in which the calling code runs."""
        return tasks.current(self.name)

    @overload
    def tool(self, function: F, /, *, name: str | None = None) -> F: ...

    @overload
    def tool(self, /, *, name: str | None = None) -> Callable[[F], F]: ...

    def tool(self, function: Any = None, /, *, name: str | None = None) -> Any:
        """Count each call of a function in the current task. Past the limit, a call raises `Stopped` instead."""
        if function is None:
            return lambda decorated: tools.wrap(decorated, self._count_call, name)
        return tools.wrap(function, self._count_call, name)

    def calibrate(
        self,
        *files: str | os.PathLike[str],
        alpha: float = 0.05,
        confidence: float | None = None,
        measure: Literal["calls", "tokens"] = "calls",
    ) -> Calibration:
        """Learn the limit from this brake's good runs, or from files, as `guard calibrate --name` does."""
        from driftctl.guard.brake.calibration import CalibrationParams, calibrate

        if measure not in list(Measure):
            raise UsageError(f"measure must be calls or tokens, not {measure!r}.")
        params, paths = CalibrationParams(alpha, confidence, Measure(measure)), list(map(Path, files))
        with as_drift_errors():
            settings = self._brake.config().settings
            (result,) = calibrate(self._brake.target, settings, LogReporter(), params, paths, None).clients
        limit = result.limit.length if result.limit else None
        return Calibration(limit=limit, measure=str(measure), runs=result.runs, needed=result.needed)

    def claude_agent_hooks(self) -> dict[Any, list[Any]]:
        """Return `hooks` for `claude_agent_sdk.ClaudeAgentOptions`. Each prompt, and each subagent, is a task."""
        return sdk_hooks(self._brake, self._ask)

    def _count_call(self) -> Task | None:
        if task := tasks.current(self.name):
            return task if task._count_call() else None
        if not self._has_warned and (latest := self._latest_task()) and latest._run.is_open:
            self._has_warned = True
            log.warning(
                "The brake %r did not count a call in thread %s, which is outside every task. See Task.bind.",
                *(self.name, threading.current_thread().name),
            )
        return None


def brake(name: str = "default", *, budget: int | None = None, ask: Callable[[str], object] | None = None) -> Brake:
    """Return the brake with this name, which may be any text. It needs no project, and has no limit until calibrated.

    `budget` is the number of calls that a task may make until then. `ask` is given a question at the limit, and if it
    returns true the task may continue to twice its length.
    """
    return Brake(name, budget=budget, ask=ask)


def _stored_name(name: str) -> str:
    """Hash a task name that may be a whole prompt or hold a secret, so that it is not stored."""
    if len(name) <= _MAX_TASK_NAME and not any(map(str.isspace, name)) and redact_name(name) == name:
        return name
    return sha256(name.encode(errors="replace")).hexdigest()[:16]
