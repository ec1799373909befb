"""Decides whether a call certainly writes no file, and so needs no snapshot. Anything unknown may write."""

from driftctl.model.calls import ToolUse
from driftctl.toolcalls.shell_parser import Words, literal_commands
from driftctl.toolcalls.tool_input import command_of

# A call that starts a subagent is among them, because the subagent's own calls are reported.
_READ_ONLY_TOOLS = frozenset(
    """Read Grep Glob LS LSP NotebookRead WebFetch WebSearch ToolSearch TodoRead TodoWrite AskUserQuestion Agent Task
    TaskCreate TaskUpdate TaskGet TaskList EnterPlanMode ExitPlanMode ListMcpResourcesTool ReadMcpResourceTool
    update_plan view_image web_search spawn_agent wait_agent collaborationspawn_agent collaborationwait_agent
    read_file read_many_files list_directory glob grep_search search_file_content web_fetch google_web_search
    write_todos complete_task ask_user read grep find ls
    list webfetch websearch todoread todowrite task question list_bash list_agents""".split()  # noqa: SIM905
)
_SHELL_TOOLS = ("Bash", "bash", "Shell", "run_shell_command")
_READ_ONLY_PROGRAMS = frozenset(
    """cat head tail ls pwd cd wc grep egrep fgrep echo printf stat du df which type basename dirname realpath readlink
    nl cut tr diff cmp comm jq od true whoami uname md5sum sha1sum sha256sum""".split()  # noqa: SIM905
)
_GIT_SUBCOMMANDS = frozenset(("status", "log", "diff", "show", "blame", "ls-files", "ls-tree", "rev-parse", "shortlog"))
_WRITING_OPTIONS = {
    "find": ("-delete", "-exec", "-ok", "-fprint", "-fls"),
    "rg": ("--pre", "--hostname-bin"),
    "git": ("--output", "--ext-diff"),
}
_MAX_COMMAND_LENGTH = 2000


def is_read_only(call: ToolUse) -> bool:
    if call.tool not in _SHELL_TOOLS:
        return call.tool in _READ_ONLY_TOOLS
    command = command_of(call.tool, call.input)
    if command is None or len(command) > _MAX_COMMAND_LENGTH or (commands := literal_commands(command)) is None:
        return False
    return all(_only_reads(words[0], words[1:]) for words in commands)


def _only_reads(program: str, words: Words) -> bool:
    if program == "sed":  # Only to print a range of lines, which is how Codex reads a file.
        is_range = len(words) > 1 and words[0] == "-n" and not words[1].strip("0123456789,;$p")
        return is_range and not any(word.startswith("-") for word in words[2:])
    if program == "git" and not _GIT_SUBCOMMANDS.intersection(words[:1]):
        return False
    if program in _WRITING_OPTIONS:
        return not any(word.startswith(_WRITING_OPTIONS[program]) for word in words)
    return program in _READ_ONLY_PROGRAMS
