"""Writes and removes the files of one install: the hooks, the slash command, and the folders that they need."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from driftctl.agents.install.clients import Target
from driftctl.agents.install.extension import Extension
from driftctl.agents.install.hook_settings import HookSettings
from driftctl.agents.install.settings_file import SettingsFile
from driftctl.agents.install.slash_command import SlashCommand
from driftctl.storage import deliveries
from driftctl.system import atomic_write, git
from driftctl.system.reporter import Reporter


@dataclass(frozen=True)
class _InstallRecord:
    """The empty JSON values and the folders that existed before the install, so that uninstalling keeps them."""

    parts: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    """Relative to the base."""


def read_hooks(target: Target) -> tuple[SettingsFile, HookSettings | Extension]:
    file = SettingsFile.read(target.file)
    return file, HookSettings(target, file) if target.setup.events else Extension(target, file)


class HookFiles:
    def __init__(self, target: Target, base: Path, record: Path, reporter: Reporter) -> None:
        """Only folders below `base` are ever removed. `record` is where to note what was there before."""
        self._base = base
        self._record = record
        self._reporter = reporter
        self._file, self._hooks = read_hooks(target)
        self._command = SlashCommand(target.slash_command_file, reporter)
        self._folders = (target.slash_command_file or target.file).relative_to(base).parents[:-1]
        self._before = _InstallRecord(
            self._hooks.empty_parts(), [str(it) for it in self._folders if (base / it).exists()]
        )
        self._written = self._file.text

    @property
    def paths(self) -> list[Path]:
        return [self._file.target, *self._command.files]

    @property
    def exist(self) -> bool:
        return bool(self._hooks.commands()) or self._command.is_ours

    @property
    def were_written(self) -> bool:
        return self._written != self._file.text or self._command.is_new

    def new_text(self, options: Sequence[str]) -> str:
        return self._hooks.with_hooks(options)

    def write(self, text: str) -> None:
        if not self._hooks.commands():
            atomic_write.write_atomic(self._record, json.dumps(vars(self._before)).encode())
        if text != self._file.text:
            self._written = text
            self._file.write(text)
        self._command.add()

    def roll_back(self) -> None:
        if self._command.is_new:
            self._command.remove()
        if (file := SettingsFile.read(self._file.path)).text == self._written != self._file.text:
            file.write(self._file.text)
            self._remove_folders(self._before)

    def remove(self) -> None:
        before = _InstallRecord()
        with suppress(OSError, ValueError, TypeError):
            before = _InstallRecord(**json.loads(self._record.read_bytes()))
        if self._hooks.commands():
            self._file.write(self._hooks.without_hooks(before.parts))
        self._command.remove()
        self._remove_folders(before)
        with suppress(OSError):
            self._record.unlink()
        deliveries.forget()

    def warn_if_committed(self) -> None:
        target = self._file.target
        name = target.relative_to(self._base) if target.is_relative_to(self._base) else target
        listed = git.output_or_none(
            target.parent, "ls-files", "-t", "--cached", "--others", "--exclude-standard", "--", target.name
        )
        if listed and listed.startswith("?"):
            advice = "and would be committed. Add it to .git/info/exclude."
            self._reporter.warn(f"{name} names a path on this machine, {advice}")
        elif listed:
            advice = "Do not commit that change."
            self._reporter.warn(f"git tracks {name}, and the hooks name a path on this machine. {advice}")

    def _remove_folders(self, before: _InstallRecord) -> None:
        for folder in self._folders:
            if str(folder) not in before.folders:
                with suppress(OSError):  # It holds something else, or is a link.
                    (self._base / folder).rmdir()
