"""The test and build runners that are recognized without being declared. Linters are not: they run no code."""

import re

from driftctl.toolcalls.shell_parser import Words, program

_TARGET = r"(?:[\w:.-]*[:_-])?(?:tests?|check|build|verify|ci|spec|e2e)(?:[:_-][\w:.-]*)?"
_OPTIONS = r"(?:\ [-+]\S+)*"
_RUNNER = re.compile(
    rf"""(?:
        py\.?test(?:-?3)? | unittest | nose2 | tox | nox | behave | jest | vitest | mocha | ava | jasmine | tsc
      | rspec | phpunit | pest | ctest | bats | busted | prove
      | python\ (?:\S*/)?manage\.py\ test | manage\.py\ test | django(?:-admin)?\ test
      | (?:node|tsx){_OPTIONS}\ --test | playwright\ test | cypress\ run | (?:vite|next)\ build
      | (?:npm|pnpm|yarn|bun|composer){_OPTIONS}\ (?:run(?:-script)?{_OPTIONS}\ )?(?:t|(?!ci\b){_TARGET})
      | (?:go|swift|dotnet|zig|bazel|bazelisk|stack|cabal|dune){_OPTIONS}\ (?:test|build)
      | (?:deno|dart|flutter|mix|rails|meson|lein|hatch|php\ artisan)\ test | cmake\ --build
      | cargo{_OPTIONS}\ (?:test|t|build|check|nextest\ run)
      | (?:mvnw?|gradlew?|sbt)(?:\ \S+)*?\ (?:{_TARGET}|compile|package|install|assemble)
      | (?:g?make|ninja|just|task|rake|mise)(?:\ \S+)*?(?<!\ -C)\ (?:{_TARGET}|all)
      | (?:g?make|ninja)(?:\ -[Cfj]\ \S+|\ -\S+|\ \w+=\S*)*$
    )(?:\ |$)""",
    re.VERBOSE,
)
_PROJECT_SCRIPT = r"(?:\S*/)?run[_-]?tests(?:\.py|\.sh)?|(?:\./)?(?:bin|scripts?)/test"
"""The names by which projects' own test scripts are known."""
_NO_RUN_OPTION = re.compile(
    r"--(?:version|help|collect-?only|co|fixtures(?:-per-test)?|markers|setup-(?:only|plan)|cache-show|list(?:-?\w+)?"
    r"|show-?[Cc]onfig|show-only|clearCache|dry-?run|just-print|no-run|notest|init|watch(?:All)?)(?:=(?!false).*)?"
    r"|-h|-help|-version|-list(?:=.*)?|-DskipTests(?:=true)?"
)
_NO_RUN_ARGUMENTS = {
    "pytest": "-V -VV",
    "make": "-n -q -t -v -p -i --ignore-errors",
    "ninja": "-n -t",
    "go": "-n",
    "ctest": "-N",
    "tox": "-l -a list config",
    "nox": "-l",
    "tsc": "-v -w",
    "jest": "-v",
    "vitest": "-v list watch",
    "mocha": "-V",
    "rspec": "-v",
}


def is_runner(words: Words) -> bool:
    """Return whether the command runs tests or a build. Asking for a version, help or a list of tests does not."""
    name = program(words)
    no_run = _NO_RUN_ARGUMENTS.get(name, "").split()
    if any(word in no_run or _NO_RUN_OPTION.fullmatch(word) for word in words[1:]):
        return False
    script = words[1] if name in ("python", "sh", "bash") and len(words) > 1 else words[0]
    if re.fullmatch(_PROJECT_SCRIPT, script):
        return True
    return bool(_RUNNER.match(" ".join((name, *(word.replace(" ", "_") for word in words[1:])))))


def reports_in_parts(words: Words) -> bool:
    """Return whether it may print a summary for each package or suite, so that one passing summary proves little."""
    return not re.fullmatch(r"py\.?test|unittest|jest|vitest|mocha|rspec|phpunit", program(words))
