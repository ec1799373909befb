"""What all commands share: the global options, examples in help, and argument types."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, TypeVar

import click

from driftctl.cli.invocation import Invocation
from driftctl.model.findings import Kind, Severity
from driftctl.system.errors import DriftError
from driftctl.text.decoding import well_formed
from driftctl.text.redaction import redact_name

F = TypeVar("F", bound=Callable[..., Any])
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def remember_option(context: click.Context, option: click.Parameter, value: object) -> None:
    """Set an option's value on the `Invocation`, so that it works before or after a subcommand's name."""
    if value not in (None, False) and option.name:
        setattr(context.ensure_object(Invocation), option.name, value)


class _Directory(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # An unset shell variable must not come to mean the current folder.
            self.fail("it is empty.", param, ctx)
        return super().convert(value, param, ctx)


def _global_options() -> list[click.Option]:
    shared: dict[str, Any] = {"expose_value": False, "callback": remember_option}
    folder: dict[str, Any] = {"type": _Directory(path_type=Path), "metavar": "DIR", **shared}
    return [
        click.Option(["-C", "--repo"], help="Use this project, not the one that the current folder is in.", **folder),
        click.Option(["--store"], help="Use this store, not the project's default one.", **folder),
        click.Option(["--json"], is_flag=True, help="Print one JSON object.", **shared),
    ]


class Command(click.Command):
    """A command with examples and the global options. Its function is passed the `Invocation` first."""

    def __init__(self, *args: Any, examples: list[str], **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.examples = examples
        self.params += _global_options()
        if self.callback:
            self.callback = click.make_pass_decorator(Invocation, ensure=True)(self.callback)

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
        names = ("last", "prompt", "green", *labels)
        return [CompletionItem(name) for name in names if name.startswith(incomplete) and name.isprintable()]


class _Time(click.ParamType[float]):
    name = "iso-time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return datetime.fromisoformat(value.strip().upper()).timestamp()
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not a time such as 2026-03-01T10:00:00Z.", param, ctx)


class _Since(_Time):
    name = "time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        word, now = value.strip().lower(), datetime.now()
        if word in ("today", "yesterday"):
            return datetime.combine(now.date() - timedelta(days=word == "yesterday"), time()).timestamp()
        if ago := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", word):
            return now.timestamp() - float(ago[1]) * _SECONDS[ago[2]]
        try:
            return super().convert(value, param, ctx)
        except click.BadParameter:
            self.fail(f"{value!r} is not a time such as today, 2h or 2026-03-01.", param, ctx)


class _Dollars(click.ParamType[float]):
    name = "usd"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        with suppress(ValueError):
            if 0 <= (amount := float(value.removeprefix("$"))) < 1e12:
                return amount
        raise click.BadParameter(f"{value!r} is not an amount of dollars such as 0.04.", ctx, param)


class _Count(click.ParamType[int]):
    name = "n"

    def convert(self, value: str | int, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not (text := str(value).strip()).isdecimal() or len(text) > 15:
            self.fail(f"{value!r} is not a whole number of 0 or more, with at most 15 digits.", param, ctx)
        return int(text)


TEXT, STEP, TIME, SINCE, DOLLARS = _Text(), _Step(), _Time(), _Since(), _Dollars()
PATH = click.Path(readable=False)
COUNT = _Count()
session_option = click.option("--session", type=COUNT, metavar="N", help="Show only this session.")


def prompt_option(text: str) -> Callable[[F], F]:
    return click.option("--prompt", type=TEXT, metavar="N", help=f"{text} N may be `last` or `last~K`.")


task_option = click.option(
    "--task",
    type=TEXT,
    metavar="ID",
    callback=lambda _context, _option, name: name and redact_name(name),
    help="Name the conversation that this work belongs to.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, without changing anything.")


def fail_on_option(default: Severity | None = None) -> Callable[[F], F]:
    levels = click.Choice([level.value for level in Severity])
    text = "Exit with status 1 if a finding is at this level or above."
    return click.option("--fail-on", type=levels, default=default and default.value, show_default=True, help=text)


def port_option(default: int) -> Callable[[F], F]:
    text = f"Listen on this port. The default is {default}, and 0 picks a free one."
    return click.option("--port", type=click.IntRange(0, 65535), default=default, metavar="N", help=text)


def kind_option(text: str) -> Callable[[F], F]:
    kinds = click.Choice([kind.value for kind in Kind])
    return click.option("--kind", "kinds", type=kinds, metavar="KIND", multiple=True, help=text)
