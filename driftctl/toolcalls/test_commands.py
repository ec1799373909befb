"""The checks that the user has named, in the goal's `Done when` or in settings.

Whether a command is a check, and what its end proves.
"""

import posixpath
import re
import signal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from driftctl.model.calls import Outcome
from driftctl.toolcalls.effects import effects_of_command, is_writer
from driftctl.toolcalls.excerpts import digest
from driftctl.toolcalls.shell_parser import Script, Stage, Words, parse, program
from driftctl.toolcalls.test_output import Summary, summary_of
from driftctl.toolcalls.test_runners import is_runner, reports_in_parts

Declared = tuple[Stage, ...]

PASSING_ON = {"tail", "tee", "cat"}
"""Filters that leave the end of their input as it is."""

_SPAN = re.compile(r"(`+)(.+?)\1(?!`)")
# Here success is not an exit status of 0, so the status would be read the wrong way round.
_INVERTED = re.compile(
    r"\s*(?:(?:should|must|still) )?"
    r"(?:fails?|(?:finds?|prints?|returns?|shows?) no(?:thing)?|is empty|exits? (?:with )?[1-9])\b",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"\s+(?:(?:should|must|still) )?(?:pass(?:es)?|succeeds?|works?|(?:is|are|stays) (?:green|clean)"
    r"|(?:exits?|returns?) (?:with )?(?:status |code )?(?:0|zero)|runs (?:clean(?:ly)?|green|without \w+)"
    r"|(?:ist )?grün(?: ist)?|läuft(?: durch)?|besteht)\b\.?",
    re.IGNORECASE,
)


def declared_checks(done_when: Iterable[str], commands: Iterable[str]) -> list[Declared]:
    lines = [*(command for line in done_when for command in _commands_in(line)), *commands]
    return [stages for line in lines if (stages := _unmasked(parse(line.strip().removeprefix("$ ")).stages))]


def _commands_in(line: str) -> Iterator[str]:
    """Prose that is no command does no harm: nothing that is run will match it."""
    spans = list(_SPAN.finditer(line))
    yield from (span[2] for span in spans if not _INVERTED.match(line, span.end()))
    if not spans:
        yield line
        for clause in (line, *re.split(r",\s+(?:and\s+)?|\s+(?:and|und)\s+", line)):
            yield re.sub(r"""^["“](.*)["”]$""", r"\1", re.sub(r"(?i)^run(?:ning)?\s+", "", _VERDICT.split(clause)[0]))


def _unmasked(stages: Declared) -> Declared:
    """Naming `pytest | tail` as a check does not make its exit status mean anything."""
    while len(stages) > 1 and program(stages[-1].words) in (*PASSING_ON, "head", "true", ":"):
        stages = stages[:-1]
    return stages


_HARMLESS = {"cd", "pushd", "popd", "export", "unset", "set", "source", ".", "echo", "printf", "true", ":", "exit"}
"""Taken never to be the reason that a line fails."""
_EDITORS = {"git", "sed", "perl", "patch", "cp", "mv"}
_FILTERS = {*PASSING_ON, "head", "grep"}
_NOT_STARTED = (126, 127)
_STOPPED = {128 + it for it in (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGPIPE, signal.SIGTERM)}
_PYTEST_RAN_NOTHING = (4, 5)


@dataclass(frozen=True)
class TestCommand:
    """A script with one check or more in it."""

    script: Script
    spans: tuple[range, ...]
    """The stages of each."""

    def key(self, folder: str) -> str:
        stages = self.script.stages
        moves = [word for it in stages[: self.spans[-1].start] if it.words[0] == "cd" for word in it.words[1:]]
        place = posixpath.normpath(posixpath.join(folder, *moves))
        return digest(place, *(word for span in self.spans for n in span for word in _normal(stages[n].words)))


def recognise(script: Script, declared: Sequence[Declared]) -> TestCommand | None:
    spans = tuple(_spans(script.stages, sorted(declared, key=len, reverse=True)))
    return TestCommand(script, spans) if spans else None


def judge(check: TestCommand, exit_status: int | None, output: str) -> tuple[Outcome, str]:
    """The outcome, and why. The status is None where the client did not give it."""
    stages = check.script.stages
    if any(it.then == "&" for it in stages[check.spans[0].start :]):
        return Outcome.UNKNOWN, "it was started in the background"
    if exit_status in _STOPPED:
        return Outcome.UNKNOWN, "it was interrupted"
    if _edits(stages[: check.spans[0].start]) and _edits(stages[check.spans[-1].stop :]):
        return Outcome.UNKNOWN, "the command changed files both before and after it"
    runners = [stages[n].words for span in check.spans for n in span if is_runner(stages[n].words)]
    # `grep -q ok log` may print anything at all, but a script of the user's own may well wrap a runner.
    summary = summary_of(output) if runners or any(_is_script(stages[it.start].words) for it in check.spans) else None
    succeeded = exit_status == 0 and all(_success_reaches_the_end(check.script, span) for span in check.spans)
    # `make` or `npm test` may swallow a failure. With pytest itself, a test has merely printed something like one.
    if summary is Summary.FAILED and (not succeeded or any(map(reports_in_parts, runners))):
        return Outcome.FAIL, "its summary reports a failure"
    if exit_status in _NOT_STARTED:
        return Outcome.UNKNOWN, "it could not be started"
    is_pytest = len(check.spans) == 1 and runners and program(runners[0]) == "pytest"
    if summary is Summary.NOTHING_RAN or (is_pytest and exit_status in _PYTEST_RAN_NOTHING):
        return Outcome.UNKNOWN, "no tests ran"
    if succeeded:
        return Outcome.PASS, "exit status 0"
    if exit_status and _only_a_check_can_have_failed(check):
        return Outcome.FAIL, f"exit status {exit_status}"
    if summary is Summary.PASSED and _summary_speaks_for_all(check):
        return Outcome.PASS, "its summary reports no failure"
    return Outcome.UNKNOWN, "the exit status may be another command's, and no summary settles it"


def follows_edits(check: TestCommand, command: str) -> bool:
    """Whether the command writes files, and is done with that when the check starts, as in `sed -i … && pytest`."""
    script, stages, start = check.script, check.script.stages, check.spans[0].start
    if not start or any(it.then == "&" for it in stages) or not effects_of_command(command).writes:
        return False
    own = {n for span in check.spans for n in span}

    def is_quiet(n: int) -> bool:
        name, is_piped = program(stages[n].words), stages[n - 1].then == "|"
        # It is not known which stage a redirection belongs to.
        return n in own or (is_piped and name in _FILTERS) or (name in _HARMLESS and not script.redirected)

    return all(map(is_quiet, range(start, len(stages))))


def _edits(stages: Sequence[Stage]) -> bool:
    return any(program(it.words) in _EDITORS and is_writer(it.words) for it in stages)


def _spans(stages: Sequence[Stage], declared: Sequence[Declared]) -> Iterator[range]:
    at = 0
    while at < len(stages):
        length = next((len(it) for it in declared if _same(it, stages[at : at + len(it)])), 0)
        if length := length or int(is_runner(stages[at].words)):
            yield range(at, at + length)
        at += length or 1


def _same(declared: Declared, stages: Sequence[Stage]) -> bool:
    def shape(chain: Sequence[Stage]) -> tuple[list[Words], list[str]]:
        return [_normal(it.words) for it in chain], [it.then for it in chain[:-1]]

    return shape(declared) == shape(stages)


def _normal(words: Words) -> Words:
    """`sh ./check.sh` is `check.sh`, and a runner is the same wherever it is installed."""
    if len(words) > 1 and program(words) in ("sh", "bash") and not words[1].startswith("-"):
        words = words[1:]
    name = program(words) if is_runner(words) or words[0].startswith(("/bin/", "/usr/")) else words[0]
    return tuple(word.removeprefix("./") for word in (name, *words[1:]))


def _is_script(words: Words) -> bool:
    return "/" in words[0] or program(words) in ("sh", "bash", "python", "node", "ruby")


def _success_reaches_the_end(script: Script, span: range) -> bool:
    """Whether the script can end with 0 only if this check ran and did."""
    stages = script.stages
    before = stages[: span.start]
    if not script.is_plain or any(it.then == "||" and not _gives_up(stages[n + 1]) for n, it in enumerate(before)):
        return False
    if any(it.words[0] == "exit" and not _gives_up(it) for it in before):
        return False
    has_pipefail = script.has_option(r"[a-z]*o pipefail", span.start)
    has_errexit = script.has_option(r"[a-z]*e[a-z]*|o errexit", span.start)
    for n in range(span.stop - 1, len(stages) - 1):
        then, following = stages[n].then, stages[n + 1]
        if then == "||":
            return _gives_up(following)
        if then == ";":
            # `set -e` overlooks a failure on the left of `&&`.
            is_last = all(it.then == "|" for it in stages[span.stop - 1 : n])
            return (has_errexit and is_last) or following.words in (("exit",), ("exit", "$?"))
        if then == "|" and not has_pipefail:  # Even a later one, since it may follow a group that holds the check.
            return False
    return True


def _gives_up(stage: Stage) -> bool:
    return stage.words[0] == "exit" and stage.words[1:] != ("0",)


def _only_a_check_can_have_failed(check: TestCommand) -> bool:
    script, own = check.script, {n for span in check.spans for n in span}
    stages = script.stages
    is_strict = script.has_option(r"[a-z]*e[a-z]*|o errexit", len(stages))
    first = 0 if is_strict else max((n + 1 for n, it in enumerate(stages[:-1]) if it.then == ";"), default=0)
    return (
        script.is_plain
        and any(_success_reaches_the_end(script, span) for span in check.spans if span.stop > first)
        and all(n in own or program(stages[n].words) in _HARMLESS | PASSING_ON for n in range(first, len(stages)))
    )


def _summary_speaks_for_all(check: TestCommand) -> bool:
    """With two checks the summary may be either's, and `head` or `grep` may have dropped a later, worse one."""
    if len(check.spans) > 1 or len(check.spans[0]) > 1:
        return False
    stages, at = check.script.stages, check.spans[0].start
    if not reports_in_parts(stages[at].words):
        return True
    while at + 1 < len(stages) and stages[at].then == "|":
        at += 1
        if program(stages[at].words) not in PASSING_ON:
            return False
    return True
