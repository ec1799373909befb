"""Recognizes the test runs in a shell command, and decides from its exit status and output whether they passed.

A test run is a known runner, a command that the user declared in the goal's `Done when` or in the settings, or any
program that prints a test runner's summary.
"""

import posixpath
import re
import signal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from driftctl.model.calls import Outcome
from driftctl.text.redaction import may_be_redacted_from
from driftctl.toolcalls.effects import effects_of_command, is_writer
from driftctl.toolcalls.excerpts import digest
from driftctl.toolcalls.exit_status import ERREXIT, echo_proves_pass, zero_status_proves_pass
from driftctl.toolcalls.output_origin import PASS_THROUGH, filters_after, keeps_failures, may_replay, runs_code
from driftctl.toolcalls.shell_parser import Script, Stage, Words, parse, program
from driftctl.toolcalls.test_output import Summary, summary_of
from driftctl.toolcalls.test_runners import is_runner, is_silent_on_success, reports_in_parts

DeclaredTest = tuple[Stage, ...]

_HARMLESS = {"cd", "pushd", "popd", "export", "unset", "set", "source", ".", "echo", "printf", "true", ":", "exit"}
"""Programs that are assumed never to be the reason that a line fails."""
_EDITORS = {"git", "sed", "perl", "patch", "cp", "mv"}
_FILTERS = {*PASS_THROUGH, "head", "grep"}
_NOT_STARTED = (126, 127)
_INTERRUPTED = {128 + it for it in (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGPIPE, signal.SIGTERM)}
_PYTEST_RAN_NOTHING = (4, 5)
_FORMATTING = {"fmt", "format", "--fix", "--write", "-w", "black", "isort", "rustfmt"}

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
    while len(stages) > 1 and program(stages[-1].words) in (*PASS_THROUGH, "head", "true", ":"):
        stages = stages[:-1]
    return stages


@dataclass(frozen=True)
class TestCommand:
    """A script that contains at least one test run."""

    script: Script
    spans: tuple[range, ...]
    """The indexes of the stages of each test run."""
    is_known_by_output: bool = False
    """Nothing but a summary shows that tests ran, and any of the spans may have printed it."""

    def includes(self, stage: int) -> bool:
        return any(stage in span for span in self.spans)

    def key(self, folder: str) -> str:
        stages = self.script.stages
        cd_paths = [word for it in stages[: self.spans[-1].start] if it.words[0] == "cd" for word in it.words[1:]]
        workdir = posixpath.normpath(posixpath.join(folder, *cd_paths))
        return digest(workdir, *(word for span in self.spans for n in span for word in _normalize(stages[n].words)))


def recognize_tests(script: Script, declared: Sequence[DeclaredTest], output: str = "") -> TestCommand | None:
    if spans := tuple(_find_spans(script.stages, sorted(declared, key=len, reverse=True))):
        return TestCommand(script, spans)
    spans = tuple(range(n, n + 1) for n, it in enumerate(script.stages) if runs_code(it.words))
    if spans and output and not may_replay(script, from_any_file=True) and summary_of(output).is_from_tests:
        return TestCommand(script, spans, is_known_by_output=True)
    return None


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
    may_summarize = any(runs_code(stages[it.start].words) for it in test.spans)
    is_own_output = may_summarize and not may_replay(test.script, from_any_file=False)
    summary = summary_of(output) if is_own_output else Summary()
    proven = [it for it in test.spans if exit_status == 0 and zero_status_proves_pass(test.script, it)]
    hidden = [it for it in test.spans if it not in proven and not echo_proves_pass(test.script, it, output)]
    # `make` or `npm test` may swallow a failure. With pytest itself, a test has merely printed something like one.
    may_swallow = test.is_known_by_output or any(map(reports_in_parts, runners))
    if (summary.tests_failed or summary.build_failed) and (hidden or may_swallow):
        return Outcome.FAIL, "its summary reports a failure"
    if exit_status in _NOT_STARTED:
        return Outcome.UNKNOWN, "it could not be started"
    is_pytest = len(test.spans) == 1 and runners and program(runners[0]) == "pytest"
    if summary.ran_nothing or (is_pytest and exit_status in _PYTEST_RAN_NOTHING):
        return Outcome.UNKNOWN, "no tests ran"
    if not hidden:
        return Outcome.PASS, "exit status 0"
    if test.is_known_by_output and len(test.spans) > 1:  # Any failure may be that of a linter among them.
        if exit_status:
            return Outcome.UNKNOWN, "the exit status may be another command's"
        summary = summary._replace(has_errors=False)
    if exit_status and _only_tests_can_fail(test):
        return Outcome.FAIL, f"exit status {exit_status}"
    if summary.has_errors and all(test.includes(n) or not runs_code(it.words) for n, it in enumerate(stages)):
        return Outcome.FAIL, "it printed errors"
    if _summaries_cover(test, hidden, summary, output):
        return Outcome.PASS, "its summary reports no failure"
    if summary.is_silent and exit_status == 0 and all(_would_print_errors(test.script, it) for it in hidden):
        return Outcome.PASS, "it printed no errors"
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


def follows_formatter(test: TestCommand) -> bool:
    """Return whether a formatter runs first. It changes files that the command does not name."""
    earlier = [it.words for it in test.script.stages[: test.spans[0].start]]
    return any(is_writer(words) and not _FORMATTING.isdisjoint(words) for words in earlier)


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


def _only_tests_can_fail(test: TestCommand) -> bool:
    script, stages = test.script, test.script.stages
    is_strict = script.has_option(ERREXIT, len(stages))
    first = 0 if is_strict else max((n + 1 for n, it in enumerate(stages[:-1]) if it.then == ";"), default=0)
    others = [stages[n] for n in range(first, len(stages)) if not test.includes(n)]
    return (
        script.is_plain
        and any(zero_status_proves_pass(script, span) for span in test.spans if span.stop > first)
        and all(program(it.words) in _HARMLESS | PASS_THROUGH for it in others)
    )


def _summaries_cover(test: TestCommand, hidden: Sequence[range], summary: Summary, output: str) -> bool:
    """Return whether each run whose status is hidden has a summary, and no filter may have dropped a failure."""
    script = test.script
    if any(len(it) > 1 for it in hidden):
        return False
    loud = [it for it in hidden if summary.has_errors or not _would_print_errors(script, it)]
    needed = 1 if test.is_known_by_output else max(len(loud), 1)
    # Cargo reports its build before it runs the tests.
    is_only_built = summary.build_passed and not any(_is_cargo_test(script.stages[it.start].words) for it in loud)
    if summary.tests_passed + is_only_built < needed:
        return False
    in_parts = [it.start for it in loud if reports_in_parts(script.stages[it.start].words)]
    return all(keeps_failures(words, output) for start in in_parts for words in filters_after(script, start))


def _is_cargo_test(words: Words) -> bool:
    return program(words) == "cargo" and not {"test", "t", "nextest"}.isdisjoint(words)


def _would_print_errors(script: Script, span: range) -> bool:
    """Return whether it is a compiler that prints nothing on success, and whose errors would be in the output."""
    filters = {program(it) for it in filters_after(script, span.start)}
    is_visible = not script.redirected and filters <= {*PASS_THROUGH, "head"}
    has_run = script.is_plain and all(it.then != "||" for it in script.stages[: span.start])
    return is_visible and has_run and is_silent_on_success(script.stages[span.start].words)
