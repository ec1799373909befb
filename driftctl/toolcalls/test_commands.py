"""Recognizes the test runs in a shell command, and decides from its exit status and output whether they passed.

A test run is a known runner, or a command that the user declared in the goal's `Done when` or in the settings.
"""

import posixpath
import re
import signal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from driftctl.model.calls import Outcome
from driftctl.text.redaction import may_be_redacted_from
from driftctl.toolcalls.effects import effects_of_command, is_writer
from driftctl.toolcalls.excerpts import digest
from driftctl.toolcalls.shell_parser import Script, Stage, Words, parse, program
from driftctl.toolcalls.test_output import Summary, summary_of
from driftctl.toolcalls.test_runners import is_runner, reports_in_parts

DeclaredTest = tuple[Stage, ...]

_PASS_THROUGH = {"tail", "tee", "cat"}
"""Filters that leave the end of their input as it is."""
_HARMLESS = {"cd", "pushd", "popd", "export", "unset", "set", "source", ".", "echo", "printf", "true", ":", "exit"}
"""Programs that are assumed never to be the reason that a line fails."""
_EDITORS = {"git", "sed", "perl", "patch", "cp", "mv"}
_FILTERS = {*_PASS_THROUGH, "head", "grep"}
_NOT_STARTED = (126, 127)
_INTERRUPTED = {128 + it for it in (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGPIPE, signal.SIGTERM)}
_PYTEST_RAN_NOTHING = (4, 5)
_ERREXIT = r"[a-z]*e[a-z]*|o errexit"

_CODE_SPAN = re.compile(r"(`+)(.+?)\1(?!`)")
# Here success is not an exit status of 0, so the status would be read the wrong way round.
_INVERTED = re.compile(
    r"\s*(?:(?:should|must|still) )?"
    r"(?:fails?|(?:finds?|prints?|returns?|shows?) no(?:thing)?|is empty|exits? (?:with )?[1-9])\b",
    re.IGNORECASE,
)
_PASS_PHRASE = re.compile(
    r"\s+(?:(?:should|must|still) )?(?:pass(?:es)?|succeeds?|works?|(?:is|are|stays) (?:green|clean)"
    r"|(?:exits?|returns?) (?:with )?(?:status |code )?(?:0|zero)|runs (?:clean(?:ly)?|green|without \w+)"
    r"|(?:ist )?grün(?: ist)?|läuft(?: durch)?|besteht)\b\.?",
    re.IGNORECASE,
)


def parse_declared_tests(done_when: Iterable[str], commands: Iterable[str]) -> list[DeclaredTest]:
    lines = [*(command for line in done_when for command in _commands_in(line)), *commands]
    return [stages for line in lines if (stages := _strip_filters(parse(line.strip().removeprefix("$ ")).stages))]


def _commands_in(line: str) -> Iterator[str]:
    """Yield whatever may be a command. Prose among it is harmless, because nothing that is run will match it."""
    spans = list(_CODE_SPAN.finditer(line))
    yield from (span[2] for span in spans if not _INVERTED.match(line, span.end()))
    if not spans:
        yield line
        for clause in (line, *re.split(r",\s+(?:and\s+)?|\s+(?:and|und)\s+", line)):
            command = re.sub(r"(?i)^run(?:ning)?\s+", "", _PASS_PHRASE.split(clause)[0])
            yield re.sub(r"""^["“](.*)["”]$""", r"\1", command)


def _strip_filters(stages: DeclaredTest) -> DeclaredTest:
    """Drop trailing stages that hide the exit status, so that declaring `pytest | tail` declares `pytest`."""
    while len(stages) > 1 and program(stages[-1].words) in (*_PASS_THROUGH, "head", "true", ":"):
        stages = stages[:-1]
    return stages


@dataclass(frozen=True)
class TestCommand:
    """A script that contains at least one test run."""

    script: Script
    spans: tuple[range, ...]
    """The indexes of the stages of each test run."""

    def includes(self, stage: int) -> bool:
        return any(stage in span for span in self.spans)

    def key(self, folder: str) -> str:
        stages = self.script.stages
        cd_paths = [word for it in stages[: self.spans[-1].start] if it.words[0] == "cd" for word in it.words[1:]]
        workdir = posixpath.normpath(posixpath.join(folder, *cd_paths))
        return digest(workdir, *(word for span in self.spans for n in span for word in _normalize(stages[n].words)))


def recognize_tests(script: Script, declared: Sequence[DeclaredTest]) -> TestCommand | None:
    spans = tuple(_find_spans(script.stages, sorted(declared, key=len, reverse=True)))
    return TestCommand(script, spans) if spans else None


def judge_tests(test: TestCommand, exit_status: int | None, output: str) -> tuple[Outcome, str]:
    """Return the outcome and its reason. `exit_status` is None if the client did not report it."""
    stages = test.script.stages
    if any(it.then == "&" for it in stages[test.spans[0].start :]):
        return Outcome.UNKNOWN, "it was started in the background"
    if exit_status in _INTERRUPTED:
        return Outcome.UNKNOWN, "it was interrupted"
    if _has_edit(stages[: test.spans[0].start]) and _has_edit(stages[test.spans[-1].stop :]):
        return Outcome.UNKNOWN, "the command changed files both before and after it"
    runners = [stages[n].words for span in test.spans for n in span if is_runner(stages[n].words)]
    # `grep -q ok log` may print anything at all, but a script of the user's own may well wrap a runner.
    summary = summary_of(output) if runners or any(_is_script(stages[it.start].words) for it in test.spans) else None
    succeeded = exit_status == 0 and all(_zero_status_proves_pass(test.script, span) for span in test.spans)
    # `make` or `npm test` may swallow a failure. With pytest itself, a test has merely printed something like one.
    if summary is Summary.FAILED and (not succeeded or any(map(reports_in_parts, runners))):
        return Outcome.FAIL, "its summary reports a failure"
    if exit_status in _NOT_STARTED:
        return Outcome.UNKNOWN, "it could not be started"
    is_pytest = len(test.spans) == 1 and runners and program(runners[0]) == "pytest"
    if summary is Summary.NOTHING_RAN or (is_pytest and exit_status in _PYTEST_RAN_NOTHING):
        return Outcome.UNKNOWN, "no tests ran"
    if succeeded:
        return Outcome.PASS, "exit status 0"
    if exit_status and _only_tests_can_fail(test):
        return Outcome.FAIL, f"exit status {exit_status}"
    if summary is Summary.PASSED and _summary_is_complete(test):
        return Outcome.PASS, "its summary reports no failure"
    return Outcome.UNKNOWN, "the exit status may be another command's, and no summary settles it"


def follows_edits(test: TestCommand, command: str) -> bool:
    """Return whether the command writes files only before the test run starts, as in `sed -i … && pytest`."""
    script, stages, start = test.script, test.script.stages, test.spans[0].start
    if not start or any(it.then == "&" for it in stages) or not effects_of_command(command).writes:
        return False

    def cannot_write(n: int) -> bool:
        name, is_piped = program(stages[n].words), stages[n - 1].then == "|"
        # It is not known which stage a redirection belongs to.
        return test.includes(n) or (is_piped and name in _FILTERS) or (name in _HARMLESS and not script.redirected)

    return all(map(cannot_write, range(start, len(stages))))


def _has_edit(stages: Sequence[Stage]) -> bool:
    return any(program(it.words) in _EDITORS and is_writer(it.words) for it in stages)


def _find_spans(stages: Sequence[Stage], declared: Sequence[DeclaredTest]) -> Iterator[range]:
    index = 0
    while index < len(stages):
        length = next((len(it) for it in declared if _matches(it, stages[index : index + len(it)])), 0)
        if length := length or int(is_runner(stages[index].words)):
            yield range(index, index + length)
        index += length or 1


def _matches(declared: DeclaredTest, stages: Sequence[Stage]) -> bool:
    def shape(chain: Sequence[Stage]) -> list[str]:
        return [word for it in chain for word in (*_normalize(it.words), f"\0{it.then}")][:-1]

    wanted, given = shape(declared), shape(stages)
    return len(wanted) == len(given) and all(map(may_be_redacted_from, wanted, given))


def _normalize(words: Words) -> Words:
    """Reduce `sh ./check.sh` to `check.sh`, and a runner's path to its name."""
    if len(words) > 1 and program(words) in ("sh", "bash") and not words[1].startswith("-"):
        words = words[1:]
    name = program(words) if is_runner(words) or words[0].startswith(("/bin/", "/usr/")) else words[0]
    return tuple(word.removeprefix("./") for word in (name, *words[1:]))


def _is_script(words: Words) -> bool:
    return "/" in words[0] or program(words) in ("sh", "bash", "python", "node", "ruby")


def _zero_status_proves_pass(script: Script, span: range) -> bool:
    """Return whether the script can exit with 0 only if this test run started and passed."""
    stages = script.stages
    if not script.is_plain:
        return False
    for stage, following in pairwise(stages[: span.start + 1]):
        if stage.then == "||" and not _exits_with_error(following):
            return False
        if stage.words[0] == "exit" and not _exits_with_error(stage):
            return False
    has_pipefail = script.has_option(r"[a-z]*o pipefail", span.start)
    has_errexit = script.has_option(_ERREXIT, span.start)
    for n in range(span.stop - 1, len(stages) - 1):
        then, following = stages[n].then, stages[n + 1]
        if then == "||":
            return _exits_with_error(following)
        if then == ";":
            # `set -e` overlooks a failure on the left of `&&`.
            is_last = all(it.then == "|" for it in stages[span.stop - 1 : n])
            return (has_errexit and is_last) or following.words in (("exit",), ("exit", "$?"))
        if then == "|" and not has_pipefail:  # Even a later one, since it may follow a group that holds the test run.
            return False
    return True


def _exits_with_error(stage: Stage) -> bool:
    return stage.words[0] == "exit" and stage.words[1:] != ("0",)


def _only_tests_can_fail(test: TestCommand) -> bool:
    script, stages = test.script, test.script.stages
    is_strict = script.has_option(_ERREXIT, len(stages))
    first = 0 if is_strict else max((n + 1 for n, it in enumerate(stages[:-1]) if it.then == ";"), default=0)
    others = [stages[n] for n in range(first, len(stages)) if not test.includes(n)]
    return (
        script.is_plain
        and any(_zero_status_proves_pass(script, span) for span in test.spans if span.stop > first)
        and all(program(it.words) in _HARMLESS | _PASS_THROUGH for it in others)
    )


def _summary_is_complete(test: TestCommand) -> bool:
    """Return False if the summary may be another test run's, or `head` or `grep` may have dropped a later one."""
    if len(test.spans) > 1 or len(test.spans[0]) > 1:
        return False
    stages, index = test.script.stages, test.spans[0].start
    if not reports_in_parts(stages[index].words):
        return True
    while index + 1 < len(stages) and stages[index].then == "|":
        index += 1
        if program(stages[index].words) not in _PASS_THROUGH:
            return False
    return True
