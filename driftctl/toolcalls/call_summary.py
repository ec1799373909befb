"""Reduces a call and its result to what the rules need and what may be stored."""

import hashlib
import re
from collections.abc import Sequence

from driftctl.model.calls import Call, CallSummary, CheckRun, Excerpt, Outcome, ToolUse
from driftctl.toolcalls import excerpts
from driftctl.toolcalls.effects import Effects, effects_of, only_touches_files
from driftctl.toolcalls.excerpts import digest, first_part, redacted_start, result_lines, sample
from driftctl.toolcalls.read_only import is_read_only
from driftctl.toolcalls.tool_input import call_key, command_of, field, input_text, path_of

WORD_SAMPLE = 64
_LINE_SAMPLE = 48
_MAX_NAMES = 64
_PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys("\"'`=,:;()[]{}<>|&\\", " "))
_ERROR_PREFIXES = (
    *("error:", "error ", "error\n", "<tool_use_error>", "traceback (most recent call last)", "fatal:", '{"error"'),
    *("apply_patch verification failed", "your proposed edit has introduced", "no replacement was performed"),
)
_SUBJECT_FIELDS = ("pattern", "query", "url", "skill", "subject", "description")
_LINE_NUMBER = r"(?<=[A-Za-z]):\d+(?::\d+)?\b|\bline \d+|\(\d+,\d+\)"


def summarize_call(use: ToolUse, secrets: Sequence[str] = (), check: CheckRun | None = None) -> CallSummary:
    """Summarize a call. `secrets` are values to redact besides the known patterns; `check` is its test run, if any."""
    text = excerpts.strip_escapes(use.result)
    outcome = check.outcome if check else Outcome.UNKNOWN
    failed = has_failed(use)
    masked_text = excerpts.mask_volatile(text)
    if failed or outcome is Outcome.FAIL or "error" in text[:200].lower():
        masked_text = excerpts.mask_ids(masked_text)
    lines = result_lines(masked_text)
    result = digest(*lines)
    if use.result_digest and masked_text == text and not _has_full_result(use):
        # The result is truncated. If this part has nothing to mask, assume that the rest has nothing either.
        result = digest(use.result_digest)
    is_command = command_of(use.tool, use.input) is not None
    only_reads = is_read_only(use)
    effects = Effects() if only_reads and is_command else effects_of(use.tool, use.input, failed=failed)
    input_start = excerpts.start_of(input_text(use.tool, use.input))
    if only_reads and not failed and not any(it in input_start for it in secrets):
        input_excerpt = input_start  # It is not stored, and seldom quoted, so `describe_call` redacts it.
    else:
        input_start = redacted_start(input_start, secrets)
        is_edit = effects.written and not is_command
        input_excerpt = first_part(redacted_start(" ".join(effects.written), secrets) if is_edit else input_start)
    return CallSummary(
        tool=first_part(use.tool),
        key=call_key(use.tool, use.input),
        result=result,
        input_excerpt=input_excerpt,
        result_excerpt=excerpts.last_part(text, secrets) if failed or (is_command and not only_reads) else "",
        failed=failed,
        cancelled=use.cancelled,
        waits=effects.waits,
        words=sample(_words(input_start, is_command), WORD_SAMPLE) if failed else (),
        lines=sample(lines, _LINE_SAMPLE),
        line_count=len(lines),
        check=check.key if check and outcome is not Outcome.UNKNOWN else None,
        error=digest(*result_lines(re.sub(_LINE_NUMBER, "", masked_text))) if outcome is Outcome.FAIL else None,
        writes=effects.writes and (effects.runs_after_writing or not failed),
        written=_name_hashes(effects.written),
        scripts=_name_hashes(effects.scripts),
        stashes=effects.stashes,
        acts=effects.writes or not only_touches_files(use.tool, use.input),
        names=_name_hashes([*effects.written, *_names(input_start)]),
        only_reads=only_reads,
    )


def journal_row(
    use: ToolUse, summary: CallSummary, root: str, secrets: Sequence[str], session: int, times: tuple[float, float]
) -> Call:
    """Return the row for a call that began and ended at `times`. The caller fills in its steps and its run."""
    texts, writes, description = (summary.input_excerpt, summary.result_excerpt), not is_read_only(use), ""
    if command_of(use.tool, use.input) is None or not writes:
        # The file that it read or wrote may be one that must never be copied.
        texts, description = ("", ""), short_description(use, root, secrets)
    stored = Excerpt(summary.key or "", texts[0]), Excerpt(summary.result, texts[1])
    row = Call(session, times[0], times[1] - times[0], summary.tool, *stored, use.exit_status, 0, 0)
    return row._replace(failed=summary.failed, summary=description, writes=writes)


def short_description(use: ToolUse, root: str, secrets: Sequence[str] = ()) -> str:
    """Return the call's command, or what it was about. It never holds the text that an edit wrote."""
    if (text := command_of(use.tool, use.input)) is None:
        subject = field(use.input, *_SUBJECT_FIELDS)
        paths = [path] if (path := path_of(use.input)) else effects_of(use.tool, use.input).written
        text = " ".join((subject if isinstance(subject, str) and (is_read_only(use) or not paths) else "", *paths))
    return first_part(redacted_start(text.replace(f"{root}/", ""), secrets))


def has_failed(use: ToolUse) -> bool:
    """Return whether the call failed. If the client does not say, go by the start of the result."""
    if use.failed is not None or use.exit_status is not None:
        return bool(use.failed or use.exit_status)
    return use.result[:200].lstrip().lower().startswith(_ERROR_PREFIXES)


def _has_full_result(use: ToolUse) -> bool:
    return hashlib.sha1(use.result.encode(errors="replace"), usedforsecurity=False).hexdigest() == use.result_digest


def _words(text: str, is_command: bool) -> list[str]:
    """Return the input's words without field names, which would make any two inputs of a tool look alike."""
    return re.findall(r"\w+(?:[./-]\w+)*", text if is_command else re.sub(r"(?<!\S)\w+=|\\[nt]", " ", text))


def _names(input_start: str) -> list[str]:
    """Return the words that may name a file or a branch. In a git command, any word may be a branch."""
    words = input_start.translate(_PUNCTUATION_TO_SPACES).split()
    return words if "git" in words else [it for it in words if "/" in it or "." in it[:-1] or it.endswith("file")]


def _name_hashes(paths: Sequence[str]) -> list[int]:
    return [excerpts.name_hash(path) for path in list(dict.fromkeys(paths))[:_MAX_NAMES]]
