import sys

import click

from driftctl.cli.base import TEXT, Group
from driftctl.cli.invocation import Invocation
from driftctl.config import files
from driftctl.config.settings import SETTINGS
from driftctl.text.decoding import read_text
from driftctl.views.settings import setting_document, show_settings, value_text

key_argument = click.argument("key", shell_complete=lambda _, __, start: [k for k in SETTINGS if k.startswith(start)])


@click.group(cls=Group, examples=["driftctl config list", "driftctl config set session.gap 1h"])
def config(app: Invocation) -> None:
    """List, read and change settings.

    The project's .driftctl.toml overrides your own file, but may only tune rules and name the goal and plan files.
    """


@config.command("list", examples=["driftctl config list"])
def list_(app: Invocation) -> None:
    """List every setting, with its value, source and meaning."""
    app.report(
        lambda: {"settings": [setting_document(app.configuration, setting) for setting in SETTINGS.values()]},
        lambda terminal: show_settings(terminal, app.configuration),
    )


@config.command(examples=["driftctl config get limits.file_size"])
@key_argument
def get(app: Invocation, key: str) -> None:
    """Print one setting's value."""
    document = setting_document(app.configuration, files.setting_named(key))
    app.report_line(document, value_text(document))


@config.command("set", examples=["driftctl config set limits.file_size 50MiB", "driftctl config set rules.pivot false"])
@key_argument
@click.argument("value", type=TEXT)
def set_(app: Invocation, key: str, value: str) -> None:
    """Change a setting in your own file, for all your projects.

    A VALUE of `-` is read from stdin, which keeps a token out of your shell's history.
    """
    _save(app, key, read_text(sys.stdin.buffer.read()) if value == "-" else value)


@config.command(examples=["driftctl config unset session.gap"])
@key_argument
def unset(app: Invocation, key: str) -> None:
    """Remove a setting from your own file."""
    _save(app, key, None)


def _save(app: Invocation, key: str, value: str | None) -> None:
    file = files.save_setting(key, value)
    document = setting_document(app.configuration, SETTINGS[key])
    if (source := app.configuration.sources.get(key)) and source.resolve() != file:
        app.terminal.warn(f"{file} is changed, but in this project {source} comes first.")
    app.report_line(document, f"{key} = {value_text(document)}  ({document['source']})")
