"""What a script's exit status, or a status that it prints, says about one of its commands."""

import re
from itertools import pairwise

from driftctl.toolcalls.shell_parser import Script, Stage

ERREXIT = r"[a-z]*e[a-z]*|o errexit"
_STATUS = r"\$\?|\$\{PIPESTATUS\[0\]\}"


def zero_status_proves_pass(script: Script, span: range) -> bool:
    """Return whether the script can exit with 0 only if these stages started and succeeded."""
    stages = script.stages
    if not script.is_plain:
        return False
    for stage, following in pairwise(stages[: span.start + 1]):
        if stage.then == "||" and not _exits_with_error(following):
            return False
        if stage.words[0] == "exit" and not _exits_with_error(stage):
            return False
    has_pipefail = script.has_option(r"[a-z]*o pipefail", span.start)
    has_errexit = script.has_option(ERREXIT, span.start)
    for n in range(span.stop - 1, len(stages) - 1):
        then, following = stages[n].then, stages[n + 1]
        if then == "||":
            return _exits_with_error(following)
        if then == ";":
            # `set -e` overlooks a failure on the left of `&&`.
            is_last = all(it.then == "|" for it in stages[span.stop - 1 : n])
            return (has_errexit and is_last) or following.words in (("exit",), ("exit", "$?"))
        if then == "|" and not has_pipefail and (n == span.stop - 1 or script.has_groups):
            return False
    return True


def _exits_with_error(stage: Stage) -> bool:
    return stage.words[0] == "exit" and stage.words[1:] != ("0",)


def echo_proves_pass(script: Script, span: range, output: str) -> bool:
    """Return whether the output has the line that `&& echo done` or `; echo $?` prints if these stages succeed."""
    stages, last = script.stages, span.stop - 1
    while last + 1 < len(stages) and stages[last].then == "|":
        last += 1
    if last + 1 == len(stages) or stages[last + 1].words[0] != "echo" or not script.is_plain:
        return False
    if any(it.then == "||" for it in stages[: span.start]):
        return False
    text, is_piped = " ".join(stages[last + 1].words[1:]), last >= span.stop
    if is_piped and "PIPESTATUS" not in text:
        return False
    line, statuses = re.subn(_STATUS, "0", text)
    is_conditional = stages[last].then == "&&" or (stages[last].then == ";" and bool(statuses))
    echoes = sum(it.words == stages[last + 1].words for it in stages)
    return is_conditional and bool(line) and output.splitlines().count(line) >= echoes
