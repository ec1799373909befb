"""Running the git program, which is the authority on ignore rules and on its own formats."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from driftctl.system.errors import DriftError
from driftctl.system.paths import decode

# Inside a git hook, git exports GIT_DIR, GIT_INDEX_FILE and more, which would point every call at the wrong repository.
# These few only say where git itself and the user's configuration are.
_INHERITED = ("GIT_EXEC_PATH", "GIT_CONFIG_")
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
# These override the user's settings that would start a program, or change the output that is parsed.
_SETTINGS = (
    *("core.fsmonitor=", "i18n.logOutputEncoding=UTF-8", f"diff.orderFile={os.devnull}"),
    *("log.showSignature=false", "log.showRoot=false", "log.diffMerges=separate"),
)
_OPTIONS = [word for setting in _SETTINGS for word in ("-c", setting)]
_OLDEST = (2, 26)
"""The version that added `git config --show-scope`."""
_USAGE_ERROR = 129


class GitFailed(DriftError):
    """git exited with a non-zero status."""


def require_version() -> None:
    """Refuse a git that is too old. This starts a process, so call it only before slow work or after a failure."""
    found = re.search(rb"(\d+)\.(\d+)[.\d]*", start(Path("/"), "--version").communicate()[0])
    if found and (int(found[1]), int(found[2])) < _OLDEST:
        oldest = ".".join(map(str, _OLDEST))
        raise DriftError(
            f"driftctl needs git {oldest} or later, and the one on PATH is {decode(found[0])}. Upgrade it."
        )


def start(
    folder: Path, *args: str | bytes | Path, env: Mapping[str, str] | None = None, stderr: int = subprocess.PIPE
) -> subprocess.Popen[bytes]:
    inherited = {key: it for key, it in os.environ.items() if not key.startswith("GIT_") or key.startswith(_INHERITED)}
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
        message = decode(stderr).strip()
        if process.returncode == _USAGE_ERROR or "unrecognized argument" in message:
            require_version()
        reason = message.split("fatal: ", 1)[-1].partition("\n")[0] or f"exit status {process.returncode}"
        if remedy := re.search(r"git config --global --add safe\.directory .*", message):
            reason += f"\nIt belongs to another user. If you trust it, run: {remedy[0]}"
        raise GitFailed(f"git failed in {folder}: {reason}")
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
