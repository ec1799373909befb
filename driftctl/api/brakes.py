"""A brake for an agent that is written in Python."""

import inspect
import os
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from driftctl.api import tasks, tools
from driftctl.api.logs import Logged, as_drift_errors, log
from driftctl.api.tasks import Task
from driftctl.guard.brake.named_brake import NamedBrake
from driftctl.model.runs import Measure
from driftctl.system.errors import UsageError

if TYPE_CHECKING:
    from driftctl.api.results import Calibration

F = TypeVar("F", bound=Callable[..., Any])
_LONGEST_TASK_NAME = 200


class Brake:
    """What `driftctl.brake` gives. Threads and asyncio tasks may share it."""

    def __init__(self, name: str, *, budget: int | None = None, ask: Callable[[str], object] | None = None) -> None:
        if not isinstance(name, str):
            raise UsageError(f"A brake's name is text, not {type(name).__name__}.")
        if budget is not None and (type(budget) is not int or budget < 1):
            raise UsageError(f"budget must be a whole number of calls above 0, not {budget!r}.")
        if ask is not None and (not callable(ask) or inspect.iscoroutinefunction(ask)):
            raise UsageError("ask must be a plain function that takes a question, and returns whether to go on.")
        self.name = name
        self._desk = NamedBrake(name, budget or 0, Logged())
        self._ask = ask
        self._latest: Callable[[], Task | None] = lambda: None
        self._has_warned = False

    def __repr__(self) -> str:
        return f"driftctl.brake({self.name!r})"

    def task(self, name: object = None) -> Task:
        """One run, for `with` or `async with`. Runs with the same name are tries at one job, and teach as one."""
        task = Task(self._desk, "" if name is None else _short(str(name)), self._ask)
        self._latest = weakref.ref(task)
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
        """Count each call of a function in the current task. Past the limit it raises `Stopped`, and does not run."""
        if function is None:
            return lambda later: tools.wrapped(later, self._admit, name)
        return tools.wrapped(function, self._admit, name)

    def calibrate(
        self,
        *files: str | os.PathLike[str],
        alpha: float = 0.05,
        confidence: float | None = None,
        measure: Literal["calls", "tokens"] = "calls",
    ) -> "Calibration":
        """Learn the limit from this brake's good runs, or from files, as `guard calibrate --name` does."""
        from driftctl.api.results import Calibration
        from driftctl.guard.brake.calibration import CalibrationParams, calibrate

        if measure not in list(Measure):
            raise UsageError(f"measure must be calls or tokens, not {measure!r}.")
        desk, promise = self._desk, CalibrationParams(alpha, confidence, Measure(measure))
        with as_drift_errors():
            (it,) = calibrate(desk.site, desk.orders().settings, Logged(), promise, [*map(Path, files)], None).lessons
        limit = it.learnt.length if it.learnt else None
        return Calibration(limit=limit, measure=str(measure), runs=it.runs, needed=it.needed)

    def claude_agent_hooks(self) -> dict[Any, list[Any]]:
        """The `hooks` for `claude_agent_sdk.ClaudeAgentOptions`. Each prompt, and each subagent, is a task."""
        from driftctl.api.claude_agent import hooks

        return hooks(self._desk, self._ask)

    def _admit(self) -> Task | None:
        if task := tasks.current(self.name):
            return task if task._admit() else None
        if not self._has_warned and (latest := self._latest()) and latest._tally.is_open:
            self._has_warned = True
            log.warning(
                "The brake %r did not count a call in thread %s, which is outside every task. See Task.bind.",
                *(self.name, threading.current_thread().name),
            )
        return None


def brake(name: str = "default", *, budget: int | None = None, ask: Callable[[str], object] | None = None) -> Brake:
    """The brake with this name, which may be any text. It needs no project, and has no limit until it is calibrated.

    `budget` is the number of calls that a task may make until then. `ask` is given a question at the limit, and if it
    returns true the task goes on to twice its length.
    """
    return Brake(name, budget=budget, ask=ask)


def _short(name: str) -> str:
    """A whole prompt may be given as a name, and need not be stored to be told from another."""
    if len(name) <= _LONGEST_TASK_NAME and not any(map(str.isspace, name)):
        return name
    from hashlib import sha256

    return sha256(name.encode(errors="replace")).hexdigest()[:16]
