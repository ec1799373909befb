"""The file that Pi loads: a copy of pi_extension.js, so that it can still warn once driftctl is gone."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from driftctl.agents.install import hook_command
from driftctl.agents.install.clients import Setup
from driftctl.agents.install.settings_file import SettingsFile
from driftctl.system.errors import DriftError

_HEAD = "// Written by `driftctl hooks install --agent pi`"
_COMMAND = re.compile(r"(?m)^const COMMAND = (\[.*\]);\r?$")


class PiExtension:
    """It answers as `HookSettings` does."""

    def __init__(self, setup: Setup, file: SettingsFile) -> None:
        self._setup = setup
        self._file = file
        self._text = file.text or ""

    def commands(self) -> list[list[str]]:
        if not self._text.startswith(_HEAD):
            return []
        try:
            return [[str(word) for word in json.loads(found)] for found in _COMMAND.findall(self._text)] or [[]]
        except ValueError:
            return [[]]

    def has_own_entries(self) -> bool:
        return not self.commands() and "agent-event" in self._text

    def fault(self) -> str | None:
        return None

    def is_whole(self) -> bool:
        return all(self._text == self._source(words) for words in self.commands())

    def empty_parts(self) -> dict[str, str]:
        return {}

    def with_ours(self, options: Sequence[str]) -> str:
        if self._text.strip() and not self.commands():
            raise DriftError(f"{self._file.path} was not written by driftctl. Give it another name, and try again.")
        return self._source(hook_command.words(self._setup, options))

    def without_ours(self, empty_parts: Mapping[str, str]) -> str | None:
        return None

    def _source(self, words: Sequence[str]) -> str:
        source = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
        source = source.replace('WARNING = ""', f"WARNING = {json.dumps(hook_command.warning(self._setup))}")
        return source.replace("COMMAND = []", f"COMMAND = {json.dumps(words)}")
