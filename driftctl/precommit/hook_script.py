"""The text of the git pre-commit hook, and the line that runs the check from another tool's hook."""

import os
import shlex
import shutil
import sys
import zlib
from pathlib import Path

BLOCKED = 86
"""The one exit status that stops a commit. Python exits with 1 when it crashes, so that cannot be it."""
CHAINED = "driftctl-chained-pre-commit"
"""The hook that was there before. Some hooks run every `pre-commit.*` beside them, so it is not named like that."""

_CHECK = f"PYTHONPATH= driftctl check --hook || test $? -ne {BLOCKED} || exit 1"
_USER_SCRIPTS = "~/.local/bin"
"""Where pipx and uv install programs. A git client that is not started from a shell often lacks it on its PATH."""
SHARED_LINE = f"PATH=$PATH:{_USER_SCRIPTS} {_CHECK}"
"""The line for a hook that is committed. It works under `sh -e`, and needs no quoting in YAML."""

_HEADER = b"#!/bin/sh\n# Written by `driftctl hooks install`. Take it out with `driftctl hooks uninstall`.\n"
_BODY = r"""
hooks=$(CDPATH= cd -P -- "${0%/*}" && pwd)
chained=$hooks/@CHAINED@

# A hook may act on its own name, or look for files around it. So it runs as `pre-commit`, in a folder
# beside this one that has links to all that is here.
stand_in() {
    for file in "$hooks"/* "$hooks"/.[!.]*; do
        case ${file##*/} in
            pre-commit | @CHAINED@ | .gitignore | *.sample) ;;
            *.d) command -p cp -pPR "$file" "$1" || return ;; # `find` does not look behind a link.
            *) [ ! -e "$file" ] || command -p ln -s "$file" "$1" || return ;;
        esac
    done
    echo '*' >"$1/.gitignore" && command -p ln -s "$chained" "$1/pre-commit"
}

clear_away() {
    for file in "$1"/* "$1"/.[!.]*; do
        if [ -e "$file" ] && [ ! -h "$file" ]; then # The hook wrote it.
            case ${file##*/} in
                pre-commit | .gitignore | *.d) ;;
                *) command -p mv -f "$file" "$hooks" ;;
            esac
        fi
    done
    command -p rm -rf "$1"
}

if [ -f "$chained" ] && [ -x "$chained" ]; then
    (
        if folder=$(command -p mktemp -d "$hooks.XXXXXX" 2>/dev/null); then
            trap 'clear_away "$folder"' EXIT
            trap 'exit 130' HUP INT TERM
            stand_in "$folder" 2>/dev/null && chained=$folder/pre-commit
        fi
        "$chained" "$@"
    ) || exit
fi

case ${DRIFTCTL_OFF:-0} in
    0 | [Ff][Aa][Ll][Ss][Ee] | [Nn][Oo]) ;;
    *) exit 0 ;;
esac

if [ -x "$python" ]; then
    # -E and -P keep the project's own modules from being imported.
    "$python" -E -P -m driftctl check --hook
    case $? in
        0) ;;
        @BLOCKED@) exit 1 ;;
        *) echo "driftctl: warning: the check could not run, so this commit goes ahead without it." >&2 ;;
    esac
else
    printf '%s\n' "driftctl: warning: $python is gone, so this commit goes ahead without a check." \
        "Run \`driftctl hooks install\` again, or remove $0 and give its name back to any @CHAINED@ beside it." >&2
fi
"""


def script() -> bytes:
    body = _BODY.replace("@CHAINED@", CHAINED).replace("@BLOCKED@", str(BLOCKED))
    return _with_checksum(os.fsencode(f"python={shlex.quote(sys.executable)}{body}"))


def is_ours(content: bytes) -> bool:
    return _HEADER.partition(b"\n")[2] in content


def is_edited(content: bytes) -> bool:
    return content != _with_checksum(content.removeprefix(_HEADER).partition(b"\n")[2])


def python_path(content: bytes) -> Path | None:
    for line in os.fsdecode(content).splitlines():
        if line.startswith("python="):
            try:
                return Path(shlex.split(line)[0].removeprefix("python="))
            except ValueError:
                return None
    return None


def local_line() -> str:
    """Return the line for a hook that stays on this machine, and so may name driftctl's folder."""
    return f'PATH="$PATH":{shlex.quote(str(_scripts_dir()))} {_CHECK}'


def is_on_shared_path() -> bool:
    return bool(shutil.which("driftctl") or shutil.which("driftctl", path=os.path.expanduser(_USER_SCRIPTS)))


def _scripts_dir() -> Path:
    """Return the directory of the `driftctl` script, which after `pip install --user` is not Python's."""
    program = Path(sys.argv[0])
    return (program.absolute() if program.name == "driftctl" else Path(sys.executable)).parent


def _with_checksum(body: bytes) -> bytes:
    return b"%s# Checksum: %08x\n%s" % (_HEADER, zlib.crc32(body), body)
