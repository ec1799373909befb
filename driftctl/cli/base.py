"""What all commands share: the options that work before or after a name, examples in help, and kinds of argument."""

import math
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from driftctl.cli.invocation import Invocation
from driftctl.model.findings import Kind, Severity
from driftctl.system.errors import DriftError
from driftctl.text.decoding import well_formed

F = TypeVar("F", bound=Callable[..., Any])
with_invocation = click.make_pass_decorator(Invocation, ensure=True)


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value and option.name:
        setattr(context.ensure_object(Invocation), option.name, value)


class _Folder(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # An unset shell variable must not come to mean the current folder.
            self.fail("it is empty.", param, ctx)
        return super().convert(value, param, ctx)


def _shared_options() -> list[click.Option]:
    shared: dict[str, Any] = {"expose_value": False, "callback": _remember}
    folder: dict[str, Any] = {"type": _Folder(path_type=Path), "metavar": "DIR", **shared}
    return [
        click.Option(["-C", "--repo"], help="The project. By default, the one around the current folder.", **folder),
        click.Option(["--store"], help="The store. By default, the project's own.", **folder),
        click.Option(["--json"], is_flag=True, help="Print one JSON object.", **shared),
    ]


class Command(click.Command):
    def __init__(self, *args: Any, examples: list[str], **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.examples = examples
        self.params += _shared_options()

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples" if len(self.examples) > 1 else "Example"):
            for example in self.examples:
                formatter.write(f"  {example}\n")


class Group(Command, click.Group):
    command_class = Command


class _Text(click.ParamType[str]):
    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return well_formed(value)


class _Step(_Text):
    name = "step"

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        try:
            with ctx.ensure_object(Invocation).project() as project:
                labels = [label for labels in project.journal.labels().values() for label in labels]
        except (DriftError, OSError):
            labels = []
        return [
            CompletionItem(name)
            for name in ("last", "prompt", "green", *labels)
            if name.startswith(incomplete) and name.isprintable()
        ]


class _Time(click.ParamType[float]):
    name = "iso-time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return datetime.fromisoformat(value.strip().upper()).timestamp()
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not a time such as 2026-03-01T10:00:00Z.", param, ctx)


class _Dollars(click.ParamType[float]):
    name = "usd"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            amount = float(value.removeprefix("$"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount < 1e12:
            self.fail(f"{value!r} is not an amount of dollars such as 0.04.", param, ctx)
        return amount


class _Count(click.ParamType[int]):
    name = "n"

    def convert(self, value: str | int, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not (text := str(value).strip()).isdecimal() or len(text) > 15:
            self.fail(f"{value!r} is not a whole number from 0 up, of at most 15 digits.", param, ctx)
        return int(text)


TEXT, STEP, TIME, DOLLARS = _Text(), _Step(), _Time(), _Dollars()
PATH = click.Path(readable=False)
COUNT = _Count()


def fail_on_option(default: Severity | None = None) -> Callable[[F], F]:
    levels = click.Choice([level.value for level in Severity])
    text = "Exit with status 1 if a finding is at this level or above."
    return click.option(
        "--fail-on", type=levels, default=default and default.value, show_default=bool(default), help=text
    )


def kind_option(text: str) -> Callable[[F], F]:
    kinds = click.Choice([kind.value for kind in Kind])
    return click.option("--kind", "kinds", type=kinds, metavar="KIND", multiple=True, help=text)
