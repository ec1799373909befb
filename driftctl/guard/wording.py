"""Calls and results, in the few words that a one-line message has room for."""

from driftctl.guard.tools import is_shell
from driftctl.model.alarms import Observation

_QUOTED = 80
UNCHANGED = ", with no new change to the files"


def quote(text: str) -> str:
    line = " ".join(text.split())
    return f"`{line if len(line) <= _QUOTED else line[: _QUOTED - 1] + '…'}`"


def named(call: Observation) -> str:
    is_command = call.input_excerpt and is_shell(call.tool)
    return quote(call.input_excerpt if is_command else f"{call.tool} {call.input_excerpt}")


def with_error(message: str, call: Observation) -> str:
    """With the last line of the result that speaks of a failure, or else the last line."""
    text = call.result_excerpt.replace("<tool_use_error>", "").replace("</tool_use_error>", "")
    lines = [line.strip("=-_* \t") for line in text.splitlines() if any(map(str.isalpha, line))]
    telling = [line for line in lines if any(it in line.lower() for it in ("error", "fail", "not found", "fatal"))]
    return f"{message}: {quote((telling or lines)[-1])}" if lines else message
