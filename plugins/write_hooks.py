"""Writes the hooks of the plugins for Claude Code and Codex, and of the extension for Gemini CLI."""

import json
from pathlib import Path

from driftctl.agents.install.clients import SETUPS
from driftctl.agents.install.plugins import plugin_hooks

ROOT = Path(__file__).parents[1]
# Gemini CLI installs an extension only from the top of a repository.
FOLDERS = {"claude-code": ROOT / "plugins/claude-code", "codex": ROOT / "plugins/codex", "gemini": ROOT}


def hook_files() -> dict[Path, str]:
    texts = {name: json.dumps(plugin_hooks(SETUPS[name]), indent=2) for name in FOLDERS}
    return {FOLDERS[name] / "hooks/hooks.json": f"{text}\n" for name, text in texts.items()}


if __name__ == "__main__":
    for file, text in hook_files().items():
        file.write_text(text)
