"""Wrapping a tool so that it stays the kind of function that it was. Frameworks look, and call it accordingly."""

import functools
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

from driftctl.api.tasks import Task

Function = Callable[..., Any]
Admit = Callable[[], Task | None]
"""Counts a call or raises `Stopped`. It gives the task if that wants to hear how the call went."""
_LATER = (Awaitable, Iterator, AsyncIterator)
"""Results that say nothing yet of what the call will give."""


def wrapped(function: Any, admit: Admit, name: str | None) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrapped(function.__func__, admit, name))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"brake.tool takes a function, not a {type(function).__name__}. Put it next to the `def`.")
    tool = _Tool(function, name)

    def is_a(test: Callable[[object], bool]) -> bool:
        return test(function) or test(type(function).__call__)

    if is_a(inspect.iscoroutinefunction):
        wrapper = _coroutine(function, admit, tool)
    elif is_a(inspect.isasyncgenfunction):
        wrapper = _async_generator(function, admit)
    elif is_a(inspect.isgeneratorfunction):
        wrapper = _generator(function, admit)
    else:
        wrapper = _plain(function, admit, tool)
    return functools.wraps(function)(wrapper)


class _Tool:
    def __init__(self, function: Function, name: str | None) -> None:
        inner = function.func if isinstance(function, functools.partial) else function
        self._name = name or getattr(inner, "__name__", type(inner).__name__)
        self._parameters: list[str] = []
        with suppress(ValueError, TypeError):  # Some functions in C have no signature.
            listed = inspect.signature(function).parameters.values()
            self._parameters = [it.name for it in listed if it.kind < it.VAR_POSITIONAL]

    def report(self, task: Task, args: tuple[Any, ...], kwargs: dict[str, Any], result: object, failed: bool) -> None:
        given: dict[str, Any] = dict(zip(self._parameters, args, strict=False), **kwargs)
        if rest := args[len(self._parameters) :]:
            given["args"] = rest
        if self._parameters[:1] in (["self"], ["cls"]):
            given.pop(self._parameters[0], None)
        is_known = not issubclass(type(result), _LATER)
        task._tally.note(self._name, given if is_known else None, result if is_known else "", failed=failed)


def _plain(function: Function, admit: Admit, tool: _Tool) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not (task := admit()):
            return function(*args, **kwargs)
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            tool.report(task, args, kwargs, error, True)
            raise
        tool.report(task, args, kwargs, result, False)
        return result

    return wrapper


def _coroutine(function: Function, admit: Admit, tool: _Tool) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        task = admit()
        try:
            result = await function(*args, **kwargs)
        except Exception as error:
            if task:
                tool.report(task, args, kwargs, error, True)
            raise
        if task:
            tool.report(task, args, kwargs, result, False)
        return result

    return wrapper


def _generator(function: Function, admit: Admit) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        admit()
        return (yield from function(*args, **kwargs))

    return wrapper


def _async_generator(function: Function, admit: Admit) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        admit()
        inner = function(*args, **kwargs)
        step = inner.asend(None)
        while True:  # There is no `yield from` here, so what is sent or thrown in is passed on by hand.
            try:
                item = await step
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except GeneratorExit:
                await inner.aclose()
                raise
            except BaseException as error:
                step = inner.athrow(error)

    return wrapper
