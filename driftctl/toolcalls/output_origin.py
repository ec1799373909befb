"""Tells whether a script's output comes from something that it ran, and whether filters may have dropped any of it."""

import re
from collections.abc import Iterator

from driftctl.toolcalls.shell_parser import Script, Words, program

PASS_THROUGH = frozenset(("tail", "tee", "cat"))
"""Filters that leave the end of their input as it is."""
_GREPS = frozenset(("grep", "egrep", "rg"))
_READERS = frozenset(
    "cat tail tee head grep egrep rg sed awk less more bat tac nl cut sort uniq jq yq zcat zgrep strings diff".split()  # noqa: SIM905
)
_REMOTE = frozenset("gh glab curl wget ssh kubectl aws gcloud az journalctl tmux screen".split())  # noqa: SIM905
"""Programs that show what happened elsewhere or earlier."""
_RUN_NO_CODE = frozenset(
    """cd pushd popd export unset set source . echo printf true false : exit test [ [[ for done fi case esac read wait
    sleep date pwd ls find xargs wc tr which command mkdir rm cp mv ln touch chmod kill pkill git""".split()  # noqa: SIM905
)
_INTERPRETERS = ("python", "node", "bun", "ruby", "perl", "php")
_LOG_FILE = r"\.(?:log|out|output|txt)$|(?:^|/)logs?(?:/|$)"
_SHOWS_FAILURES = r"(?i)fail|tests\b|test result"
_DEFAULT_HEAD_LINES = 10


def runs_code(words: Words) -> bool:
    """Return whether the command may run the project's code. Code in the command itself may print anything."""
    name = program(words)
    is_inline = name in _INTERPRETERS and (len(words) == 1 or words[1] in ("-", "-c", "-e", "-p", "-r", "-ne", "-pe"))
    return not (is_inline or name in _RUN_NO_CODE or _is_reader(words) or _is_remote(words))


def may_replay(script: Script, *, from_any_file: bool) -> bool:
    """Return whether a summary may come from a log or a message instead. Logs that the script writes are its own."""
    written = {*script.redirected, *(word for it in script.stages if it.words[0] == "tee" for word in it.words[1:])}
    for words in _pipeline_heads(script):
        name = program(words)
        if name in ("echo", "printf") and re.search(r"\d (?:pass|tests?\b|examples?\b)|\bok\s", " ".join(words)):
            return True
        is_reader = _is_reader(words) and len(words) > 1
        if written.isdisjoint(words[1:]):
            names_log = any(re.search(_LOG_FILE, it) for it in words[1:])
            if from_any_file and (is_reader or names_log or _is_remote(words)):
                return True
            if (is_reader or _is_remote(words)) and (names_log or "--log" in " ".join(words)):
                return True
    return False


def filters_after(script: Script, stage: int) -> Iterator[Words]:
    while stage + 1 < len(script.stages) and script.stages[stage].then == "|":
        stage += 1
        yield script.stages[stage].words


def keeps_failures(words: Words, output: str) -> bool:
    """Return whether a failure in the filter's input would be in `output`."""
    name, arguments = program(words), " ".join(words[1:])
    if name == "head":
        limit = re.fullmatch(r"(?:-n ?|-|--lines[= ])(\d{1,9})|", arguments)
        return bool(limit and len(output.strip().splitlines()) < int(limit[1] or _DEFAULT_HEAD_LINES))
    if name in _GREPS:
        return bool(re.search(_SHOWS_FAILURES, arguments)) != bool(re.search(r"(?<!\S)-[a-zA-Z]*v", arguments))
    return name in (*PASS_THROUGH, "sort", "uniq")


def _is_reader(words: Words) -> bool:
    return program(words) in _READERS or not _READERS.isdisjoint(
        words[1:2]
    )  # The first may be a wrapper, as `sudo` is.


def _is_remote(words: Words) -> bool:
    shows_history = not {"log", "logs", "show"}.isdisjoint(words[1:3])
    return shows_history or not _REMOTE.isdisjoint((program(words), *words[1:2]))


def _pipeline_heads(script: Script) -> Iterator[Words]:
    return (it.words for n, it in enumerate(script.stages) if not n or script.stages[n - 1].then != "|")
