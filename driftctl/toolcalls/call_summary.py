"""A call and its result, reduced to what the rules need and what may be stored."""

import re
from collections.abc import Sequence

from driftctl.model.calls import CallSummary, Check, Outcome, ToolUse
from driftctl.toolcalls.effects import Effects, effects_of, only_touches_files
from driftctl.toolcalls.excerpts import (
    digest,
    first_part,
    last_part,
    masked,
    name_hash,
    plain,
    redacted_start,
    result_lines,
    sample,
)
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.tool_input import call_key, command_of, input_text

WORD_SAMPLE = 64
_LINE_SAMPLE = 48
_NAMES = 64
_NOT_IN_NAMES = str.maketrans(dict.fromkeys("\"'`=,:;()[]{}<>|&\\", " "))
_ERROR_STARTS = (
    *("error:", "error ", "error\n", "<tool_use_error>", "traceback (most recent call last)", "fatal:", '{"error"'),
    *("apply_patch verification failed", "your proposed edit has introduced", "no replacement was performed"),
)
_LINE_NUMBER = r"(?<=[A-Za-z]):\d+(?::\d+)?\b|\bline \d+|\(\d+,\d+\)"


def observe(use: ToolUse, secrets: Sequence[str] = (), check: Check | None = None) -> CallSummary:
    """`secrets` are values to take out, beyond those of a known shape. `check` is the check that the call ran."""
    text = plain(use.result)
    steady = masked(text)
    lines = result_lines(steady)
    result = digest(*lines)
    if use.result_digest and steady == text and not _is_whole(use):
        # With nothing to mask in the part that is here, a difference in the rest is taken to be real.
        result = digest(use.result_digest)
    outcome = check.outcome if check else Outcome.UNKNOWN
    failed = has_failed(use)
    is_command = command_of(use.tool, use.input) is not None
    only_reads = is_command and is_read_only(use)
    effects = Effects() if only_reads else effects_of(use.tool, use.input, failed=failed)
    quoted = redacted_start(input_text(use.tool, use.input), secrets)
    is_edit = effects.written and not is_command
    return CallSummary(
        tool=first_part(use.tool),
        key=call_key(use.tool, use.input),
        result=result,
        input_excerpt=first_part(redacted_start(" ".join(effects.written), secrets) if is_edit else quoted),
        result_excerpt=last_part(text, secrets) if failed or (is_command and not only_reads) else "",
        failed=failed,
        cancelled=use.cancelled,
        waits=effects.waits,
        words=sample(_words(quoted, is_command), WORD_SAMPLE) if failed else (),
        lines=sample(lines, _LINE_SAMPLE),
        line_count=len(lines),
        check=check.key if check and outcome is not Outcome.UNKNOWN else None,
        error=digest(*result_lines(re.sub(_LINE_NUMBER, "", steady))) if outcome is Outcome.FAIL else None,
        writes=effects.writes and (effects.goes_on or not failed),
        written=_hashed(effects.written),
        scripts=_hashed(effects.scripts),
        stashes=effects.stashes,
        acts=effects.writes or not only_touches_files(use.tool, use.input),
        names=_hashed([*effects.written, *_names(quoted)]),
    )


def has_failed(use: ToolUse) -> bool:
    """Where the client does not tell, the start of the result does."""
    if use.failed is not None or use.exit_status is not None:
        return bool(use.failed or use.exit_status)
    return use.result[:200].lstrip().lower().startswith(_ERROR_STARTS)


def _is_whole(use: ToolUse) -> bool:
    import hashlib

    return hashlib.sha1(use.result.encode(errors="replace"), usedforsecurity=False).hexdigest() == use.result_digest


def _words(quoted: str, is_command: bool) -> list[str]:
    """Without the names of fields, which would make any two inputs of a tool look alike."""
    return re.findall(r"\w+(?:[./-]\w+)*", quoted if is_command else re.sub(r"(?<!\S)\w+=|\\[nt]", " ", quoted))


def _names(quoted: str) -> list[str]:
    """A branch may be any word of a git command."""
    words = quoted.translate(_NOT_IN_NAMES).split()
    return words if "git" in words else [it for it in words if "/" in it or "." in it[:-1] or it.endswith("file")]


def _hashed(paths: Sequence[str]) -> list[int]:
    return [name_hash(path) for path in list(dict.fromkeys(paths))[:_NAMES]]
