"""Tool wrappers. Each is the same kind of function as its tool, because frameworks inspect that before calling it."""

import functools
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

from driftctl.api.tasks import Task

Function = Callable[..., Any]
CountCall = Callable[[], Task | None]
"""Counts a call or raises `Stopped`. It returns the task if the call's outcome should be recorded."""
_LAZY_RESULTS = (Awaitable, Iterator, AsyncIterator)
"""Types of result whose real value is not known yet when the call returns."""


def wrap(function: Any, count_call: CountCall, name: str | None) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrap(function.__func__, count_call, name))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"brake.tool takes a function, not a {type(function).__name__}. Put it next to the `def`.")
    tool = _Tool(function, name)

    def matches(test: Callable[[object], bool]) -> bool:
        return test(function) or test(type(function).__call__)

    if matches(inspect.iscoroutinefunction):
        wrapper = _wrap_coroutine(function, count_call, tool)
    elif matches(inspect.isasyncgenfunction):
        wrapper = _wrap_async_generator(function, count_call)
    elif matches(inspect.isgeneratorfunction):
        wrapper = _wrap_generator(function, count_call)
    else:
        wrapper = _wrap_function(function, count_call, tool)
    return functools.wraps(function)(wrapper)


class _Tool:
    def __init__(self, function: Function, name: str | None) -> None:
        inner = function.func if isinstance(function, functools.partial) else function
        self._name = name or getattr(inner, "__name__", type(inner).__name__)
        self._parameters: list[str] = []
        with suppress(ValueError, TypeError):  # Some functions in C have no signature.
            parameters = inspect.signature(function).parameters.values()
            self._parameters = [it.name for it in parameters if it.kind < it.VAR_POSITIONAL]

    def report(self, task: Task, args: tuple[Any, ...], kwargs: dict[str, Any], result: object, failed: bool) -> None:
        inputs: dict[str, Any] = dict(zip(self._parameters, args, strict=False), **kwargs)
        if rest := args[len(self._parameters) :]:
            inputs["args"] = rest
        if self._parameters[:1] in (["self"], ["cls"]):
            inputs.pop(self._parameters[0], None)
        is_known = not issubclass(type(result), _LAZY_RESULTS)
        task._run.add_call(self._name, inputs if is_known else None, result if is_known else "", failed=failed)


def _wrap_function(function: Function, count_call: CountCall, tool: _Tool) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not (task := count_call()):
            return function(*args, **kwargs)
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            tool.report(task, args, kwargs, error, failed=True)
            raise
        tool.report(task, args, kwargs, result, failed=False)
        return result

    return wrapper


def _wrap_coroutine(function: Function, count_call: CountCall, tool: _Tool) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not (task := count_call()):
            return await function(*args, **kwargs)
        try:
            result = await function(*args, **kwargs)
        except Exception as error:
            tool.report(task, args, kwargs, error, failed=True)
            raise
        tool.report(task, args, kwargs, result, failed=False)
        return result

    return wrapper


def _wrap_generator(function: Function, count_call: CountCall) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        count_call()
        return (yield from function(*args, **kwargs))

    return wrapper


def _wrap_async_generator(function: Function, count_call: CountCall) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        count_call()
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
