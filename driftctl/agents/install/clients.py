"""Where each client looks for hooks, which ones driftctl needs, and what the user must still do."""

import os
from dataclasses import dataclass
from pathlib import Path

_PATIENCE = 30
"""Seconds. It has to cover a first scan of a large project; a client that gives up lets the call through."""
_LEAVING = 3
"""At the end of a session the user is waiting to leave, and Codex allows no more."""
_SHARED = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SubagentStart", "SubagentStop")


@dataclass(frozen=True)
class Setup:
    name: str
    title: str
    file: str
    """From the project's root."""
    user_folder: tuple[str, str, str]
    """The variable that moves it, what is added to that, and its usual place in the home folder."""
    rivals: tuple[str, ...]
    """The files, in the user's folder or beside ours, whose hooks run as well."""
    trust: str
    events: tuple[str, ...] = ()
    """Empty for a client that loads an extension."""
    command_file: str = ""
    """Where it looks for /driftctl, if that takes a file."""
    chat: str = "/driftctl status"
    """What the user types to see how the guard stands."""
    label: tuple[tuple[str, str], ...] = ()
    """What makes it show a name, where it would show the whole command."""
    ticks: int = 1
    """Units of its timeouts in a second."""
    comments: bool = False
    byte_order_mark: bool = False
    """Whether it can read a file that starts with one."""
    repository_wide: bool = False
    """Whether it reads each folder's hooks from the repository's top down, and those of the main worktree only."""
    off_switch: tuple[tuple[str, ...], bool] | None = None
    """The setting, and its value, with which no hook runs."""

    def timeout(self, event: str) -> int:
        return (_LEAVING if event == "SessionEnd" else _PATIENCE) * self.ticks

    def other_files(self, root: Path) -> list[Path]:
        variable, below, usual = self.user_folder
        moved = os.environ.get(variable)
        folders = [Path(moved, below) if moved else Path(os.path.expanduser("~"), usual), (root / self.file).parent]
        top = next((it for it in (root, *root.parents) if os.path.lexists(it / ".git")), root)
        if self.repository_wide:
            folders += [(it / self.file).parent for it in root.parents if it.is_relative_to(top)]
        own = os.path.realpath(root / self.file)
        return [it / name for it in folders for name in self.rivals if os.path.realpath(it / name) != own]


SETUPS = {
    it.name: it
    for it in (
        Setup(
            "claude-code",
            "Claude Code",
            ".claude/settings.local.json",
            ("CLAUDE_CONFIG_DIR", "", ".claude"),
            ("settings.json",),
            "Start Claude Code again, and trust this folder if it asks. It runs no hook before that.",
            (*_SHARED, "PostToolUseFailure", "PostToolBatch", "TaskCompleted", "SessionEnd"),
            command_file=".claude/commands/driftctl.md",
            label=(("statusMessage", "driftctl"),),
            byte_order_mark=True,
            off_switch=(("disableAllHooks",), True),
        ),
        Setup(
            "codex",
            "Codex",
            ".codex/hooks.json",
            ("CODEX_HOME", "", ".codex"),
            ("hooks.json", "config.toml"),
            "Start `codex` here, trust the project, and approve the hooks. Until then it silently skips them.",
            (*_SHARED, "SessionEnd"),
            chat="driftctl status",
            repository_wide=True,
        ),
        Setup(
            "gemini",
            "Gemini CLI",
            ".gemini/settings.json",
            ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
            ("settings.json",),
            "Start `gemini` here, and trust the folder. With `-p`, set GEMINI_CLI_TRUST_WORKSPACE=true: "
            "`--skip-trust` skips the hooks.",
            ("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"),
            command_file=".gemini/commands/driftctl.toml",
            label=(("name", "driftctl"),),
            ticks=1000,
            comments=True,
            off_switch=(("hooksConfig", "enabled"), False),
        ),
        Setup(
            "pi",
            "Pi",
            ".pi/extensions/driftctl.js",
            ("PI_CODING_AGENT_DIR", "extensions", ".pi/agent/extensions"),
            ("driftctl.js",),
            "Start `pi` here, and trust the project. With `-p`, add `--approve`, or the extension is silently skipped.",
        ),
    )
}
