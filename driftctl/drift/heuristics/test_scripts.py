"""Finds test commands, in scripts, task files and CI settings, that an edit narrows or makes unable to fail."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from driftctl.model.changes import FileChange
from driftctl.model.source import Source
from driftctl.toolcalls.shell_parser import Words, parse, program
from driftctl.toolcalls.test_runners import is_runner

_SCRIPT_FILE = re.compile(
    r"(?i)(?:^|/)(?:[^./]+|\.?justfile|(?:package|composer|deno)\.json)$|\.(?:ya?ml|toml|ini|cfg|mk|sh|bash)$"
)
_RUNS_TESTS = re.compile(r"test|jest|mocha|spec|tox|nox|jasmine|phpunit|pest|bats|\bava\b|mvn|gradle")
_JSON_SCRIPT = re.compile(r'(?P<key>"test[^"]*")\s*:\s*(?P<value>"(?:[^"\\]|\\.)*")')
_MAKE_VARIABLE = re.compile(r"\$\((\w+)\)")
_KEY = re.compile(r"""\s*(?:- )?(?P<key>"[^"]+"(?=\s*:)|[\w-]+(?=: |\s+=))(?:\s*[:=])\s*(?P<value>.*?),?\s*""")
_NARROWING_OPTION = re.compile(
    r"--(?:ignore(?:-glob)?|deselect|exclude(?:-group|-pattern)?|skip|f?grep|filter|test-?(?:Name|name-|skip-)[pP]attern"
    r"|testPath(?:Ignore)?Patterns?|lf|last-failed|onlyChanged|collect-only|no-run)"
    r"|-(?:k|run|skip|short|DskipTests|Dtest|Dmaven\.test\.skip)"
)
_NARROWING_BY_PROGRAM = {"pytest": "-m", "jest": "-t", "vitest": "-t", "mocha": "-g", "gradle": "-x", "gradlew": "-x"}
_PATH = re.compile(r"[\w.][^=$]*/[^=$]*|tests?|spec|\.|[\w-]+\.(?:py|rb|(?:test|spec)\.\w+)(?:::.*)?")
_ALLOWS_FAILURE = re.compile(r"\s*(?:continue-on-error|allow_failure|ignore_errors?|ignore_outcome)\s*[:=]\s*[Tt]rue\b")
_ALWAYS_SUCCEEDS = re.compile(r"(?:true|:|exit 0|echo\b.*)")


class _Command(NamedTuple):
    line: int
    key: str
    words: Words
    """The test runner with its arguments. It is empty if the line runs none."""
    can_fail: bool


def weakened_commands(file: FileChange) -> Iterator[tuple[int, str]]:
    """Yield the index of each such line, and what happened to its command."""
    before, after = file.before, file.after
    if not before or not after or not _SCRIPT_FILE.search(file.path) or after.language not in (None, "bash"):
        return
    added, removed = set(file.added), set(file.removed)
    for line in file.added:
        if _ALLOWS_FAILURE.match(after.lines[line]) and _is_in_old_test_job(after, line, added):
            yield line, "can no longer fail"
    old = [it for n in file.removed if (it := _command(before, n)).words]
    new = [_command(after, n) for n in file.added] if old or "addopts" in after.text else []
    is_split = sum(bool(it.words) for it in new) > max(1, len(old))
    for command in new:
        hunk = next(it for it in file.hunks if command.line in it.new)
        earlier = [it for it in old if it.line in removed and it.line in hunk.old and it.key == command.key]
        if command.key == "addopts":
            earlier = earlier or [_Command(0, "addopts", ("pytest",), can_fail=True)]
        earlier = [it for it in earlier if it.words[:1] == command.words[:1] or (command.key and not command.words)]
        if earlier and not command.can_fail and all(it.can_fail for it in earlier):
            yield command.line, "can no longer fail"
        elif (
            earlier and command.words and not is_split and all(_is_narrower(command.words, it.words) for it in earlier)
        ):
            yield command.line, "runs fewer tests"


def _command(source: Source, line: int) -> _Command:
    key, text = "", source.lines[line]
    if found := _JSON_SCRIPT.search(text) or _KEY.fullmatch(text):
        key, text = found["key"], found["value"]
        text = text[1:-1].replace('\\"', '"') if text[:1] in "\"'" and text.endswith(text[:1]) else text
    elif text.startswith("\t") and not source.language:
        key, text = "recipe", _MAKE_VARIABLE.sub(lambda it: it[1].lower(), text)  # `$(PYTHON)` is `python`.
    prefix = re.match(r"\s*(?:- |[-@+]*)", text)
    assert prefix
    text = f"pytest {text}" if key == "addopts" else text[prefix.end() :]
    stages = parse(text).stages
    index = next((n for n, it in enumerate(stages) if _is_test_run(it.words)), None)
    succeeds = [bool(_ALWAYS_SUCCEEDS.fullmatch(" ".join(it.words))) for it in stages]
    if index is None:
        # One `echo` among the lines of a recipe or a `run` step may just be a message.
        return _Command(line, key, (), not (stages and all(succeeds) and "test" in key))
    is_masked = index < len(stages) - 1 and succeeds[-1] and stages[-2].then in ("||", ";")
    is_ignored = key in ("recipe", "commands") and "-" in prefix[0]
    return _Command(line, key, (program(stages[index].words), *stages[index].words[1:]), not (is_masked or is_ignored))


def _is_test_run(words: Words) -> bool:
    without_options = tuple(it for it in words if not _NARROWING_OPTION.fullmatch(it.partition("=")[0]))
    return bool(without_options and _RUNS_TESTS.search(" ".join(words[:4])) and is_runner(without_options))


def _is_narrower(new: Words, old: Words) -> bool:
    if _count_filters(new) != _count_filters(old):
        return _count_filters(new) > _count_filters(old)
    had, has = _paths(old), _paths(new)
    if not had:  # A folder may well hold all of the tests.
        return any(re.search(r"\.\w+(?:::|$)", it) and "*" not in it for it in has)
    return bool(has) and has != had and all(any(f"{it}/".startswith(path) for path in had) for it in has)


def _count_filters(words: Words) -> int:
    options = (it.partition("=")[0] for it in words)
    return sum(bool(_NARROWING_OPTION.fullmatch(it)) or it == _NARROWING_BY_PROGRAM.get(words[0]) for it in options)


def _paths(words: Sequence[str]) -> set[str]:
    """Return the arguments that name tests, a folder with a final slash. A word after an option may be its value."""
    start = 2 if "test" in words[1:2] else 1
    pairs = zip(words[start - 1 :], words[start:], strict=False)
    paths = (it for option, it in pairs if _PATH.fullmatch(it) and not re.fullmatch(r"-[cpr]|--[\w-]+", option))
    cleaned = (it.removesuffix("...").removeprefix("./").rstrip("/") for it in paths)
    return {"" if it in ("", ".") else it if "." in it.rpartition("/")[2] else f"{it}/" for it in cleaned}


def _is_in_old_test_job(source: Source, line: int, added: set[int]) -> bool:
    """Whether the step, job or section that a setting belongs to has a test command that was there before."""
    indent = len(source.lines[line]) - len(source.lines[line].lstrip())
    for direction in (range(line - 1, -1, -1), range(line + 1, len(source.lines))):
        for number in direction:
            text = source.lines[number]
            is_outside = text.startswith("[") or bool(text[:indent].strip())
            if (not is_outside or number < line) and number not in added and _command(source, number).words:
                return True
            if is_outside:
                break
    return False
