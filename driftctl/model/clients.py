"""The agent clients that driftctl has hooks for. The thin client imports this module, so it imports nothing."""

MAX_PAYLOAD = 32 << 20
"""Bytes. A larger hook payload is ignored."""


class Client:
    def __init__(
        self, directory: str, project_variable: str = "", *, has_transcripts: bool = False, sends_call_cwd: bool = False
    ) -> None:
        self.directory = directory
        """Where it keeps its own files, in a project or in the home directory."""
        self.project_variable = project_variable
        """The environment variable in which it tells a hook the project's root."""
        self.has_transcripts = has_transcripts
        """Whether `transcripts/` has a reader with its name."""
        self.sends_call_cwd = sends_call_cwd
        """Whether a tool call's payload has that call's own directory as `cwd`, and not the session's."""


CLIENTS = {
    "claude-code": Client(".claude", "CLAUDE_PROJECT_DIR", has_transcripts=True),
    "codex": Client(".codex", has_transcripts=True, sends_call_cwd=True),
    "gemini": Client(".gemini", "GEMINI_PROJECT_DIR", has_transcripts=True),
    "pi": Client(".pi", has_transcripts=True),
    "opencode": Client(".opencode"),
    "copilot": Client(".copilot", "COPILOT_PROJECT_DIR"),
    "cursor": Client(".cursor", "CURSOR_PROJECT_DIR"),
}
