"""A base class for the records that every agent hook loads and that cannot be named tuples.

Importing `dataclasses` and generating methods with it would take as long as starting Python.
"""

from collections.abc import Callable
from typing import Any, Self, dataclass_transform


class Field:
    """Stands in a class's body for a default that is made for each instance."""

    def __init__(self, default_factory: Callable[[], Any]) -> None:
        self.default_factory = default_factory


def field(*, default_factory: Callable[[], Any]) -> Any:
    return Field(default_factory)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class Struct:
    """Gives a class the constructor of a dataclass. Instances are compared by identity."""

    def __init__(self, *args: Any, **values: Any) -> None:
        names = type(self).__annotations__
        values = dict(zip(list(names)[: len(args)], args, strict=True), **values)
        if unknown := values.keys() - names:
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)}")
        for name in names:
            value = values[name] if name in values else getattr(self, name)
            vars(self)[name] = value.default_factory() if isinstance(value, Field) else value

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)
