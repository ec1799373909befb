"""Running the git program, which is the authority on ignore rules and on its own formats."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from driftctl.system.errors import DriftError
from driftctl.system.paths import decode

# Inside a git hook, git exports GIT_DIR, GIT_INDEX_FILE and more, which would point every call at the wrong repository.
# These few only say where git itself and the user's configuration are.
_INHERITED = {"GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "log.showSignature=false")


class GitFailed(DriftError):
    """git exited with a non-zero status."""


def start(
    folder: Path, *args: str | bytes | Path, env: Mapping[str, str] | None = None, stderr: int = subprocess.PIPE
) -> subprocess.Popen[bytes]:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("GIT_") or key in _INHERITED}
    try:
        return subprocess.Popen(
            ["git", "-C", folder, *_OPTIONS, *args],
            env={**inherited, **_READ_ONLY, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
    except FileNotFoundError:
        raise DriftError("git is not on PATH. Install it, and try again.") from None


def run(folder: Path, *args: str | bytes | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    process = start(folder, *args, env=env)
    output, stderr = process.communicate(stdin)
    if process.returncode:
        reason = decode(stderr).strip().partition("\n")[0].removeprefix("fatal: ")
        raise GitFailed(f"git failed in {folder}: {reason or f'exit status {process.returncode}'}")
    return output


def output_or_none(folder: Path, *args: str | bytes | Path) -> str | None:
    """Return git's output as text, or None if git fails."""
    try:
        return decode(run(folder, *args)).removesuffix("\n")
    except GitFailed:
        return None


def split_nul(output: bytes | str | None) -> list[str]:
    """Split the output of a command that was run with `-z`."""
    text = decode(output) if isinstance(output, bytes) else output or ""
    return text.split("\0")[:-1]
