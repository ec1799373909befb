"""The test and build runners that are recognized without being declared. Linters are not: they run no code."""

import re

from driftctl.toolcalls.shell_parser import Words, program, skip_options

_TARGET = r"(?:[\w:.-]*[:_-])?(?:tests?|(?:type)?check|build|verify|ci|spec|e2e|tsc)(?:[:_-][\w:.-]*)?"
_OTHER_TARGET = r"(?:^|[:_-])(?:lint|fmt|format|prettier|spell|watch|clean|docs?|setup|install)(?:$|[:_-])"
"""Matches names such as `format:check` and `test:watch`."""
_OPTIONS = r"(?:\ [-+]\S+)*"
_RUNNER = re.compile(
    rf"""(?:
        py\.?test(?:-?3)? | unittest | nose2 | tox | nox | behave | jest | vitest | mocha | ava | jasmine
      | (?:vue-)?tsc | tsgo | svelte-check | rspec | phpunit | paratest | pest | ctest | bats | busted | prove
      | python\ (?:\S*/)?manage\.py\ test | manage\.py\ test | django(?:-admin)?\ test
      | (?:node|tsx){_OPTIONS}\ --test | cypress\ run | (?:vite|next|nest|nuxt|astro|ng)\ build
      | (?:npm|pnpm|yarn|bun|composer){_OPTIONS}\ (?:run(?:-script)?{_OPTIONS}\ )?(?:t|(?!ci\b)(?P<script>{_TARGET}))
      | (?:go|swift|dotnet|zig|bazel|bazelisk|stack|cabal|dune){_OPTIONS}\ (?:test|build)
      | (?:deno|dart|flutter|mix|rails|meson|lein|hatch|playwright|ng|sail|(?:php\ |sail\ )?artisan)\ test
      | gotestsum | cmake\ --build | mix\ compile | deno\ check
      | cargo{_OPTIONS}\ (?:test|t|build|check|nextest\ run)
      | (?:mvnw?|gradlew?|sbt|xcodebuild)(?:\ \S+)*?
        \ (?:{_TARGET}|\S*(?:[a-z]Test|:test\w+)|test[A-Z]\w*|compile|package|install|assemble)
      | (?:g?make|ninja|just|task|rake|mise|turbo|nx|lerna|moon|poe|invoke|mage|deno\ task)(?:\ \S+)*?
        (?<!\ -C)(?<!\ -F)(?<!\ --filter)\ (?:(?P<task>{_TARGET})|--target={_TARGET}|all)
      | (?:g?make|ninja)(?:\ -[Cfj]\ \S+|\ -\S+|\ \w+=\S*)*$
    )(?:\ |$)""",
    re.VERBOSE,
)
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_WORKSPACE_OPTIONS = ("--filter", "-F", "--workspace", "--prefix", "--dir", "-C", "--cwd")
_PROJECT_SCRIPT = r"(?:\S*/)?(?:run[_-]?tests(?:\.py|\.sh)?|tests?\.sh)|(?:\./)?(?:bin|scripts?)/test"
"""The names by which projects' own test scripts are known."""
_SILENT = r"(?:vue-)?tsc\b|tsgo\b|go (?:build|test .*-c\b)|(?:npm|pnpm|yarn|bun) (?:run )?\S*(?:type-?check|tsc|build)"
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
    words = _without_workspace(words)
    name = program(words)
    no_run = _NO_RUN_ARGUMENTS.get(name, "").split()
    if any(word in no_run or _NO_RUN_OPTION.fullmatch(word) for word in words[1:]):
        return False
    script = words[1] if name in ("python", "sh", "bash") and len(words) > 1 else words[0]
    if re.fullmatch(_PROJECT_SCRIPT, script):
        return True
    match = _RUNNER.match(" ".join((name, *(word.replace(" ", "_") for word in words[1:]))))
    return bool(match and not re.search(_OTHER_TARGET, match["script"] or match["task"] or ""))


def is_silent_on_success(words: Words) -> bool:
    words = _without_workspace(words)
    return bool(re.match(_SILENT, " ".join((program(words), *words[1:]))))


def reports_in_parts(words: Words) -> bool:
    """Return whether it may print a summary for each package or suite, so that one passing summary proves little."""
    return not re.fullmatch(r"py\.?test|unittest|jest|vitest|mocha|rspec|phpunit", program(words))


def _without_workspace(words: Words) -> Words:
    """Reduce `pnpm --filter web test` to `pnpm test`, and `yarn workspace web jest` to `jest`."""
    if (name := program(words)) not in _PACKAGE_MANAGERS:
        return words
    with_value = (*_WORKSPACE_OPTIONS, "-w") if name == "npm" else _WORKSPACE_OPTIONS
    rest = skip_options(words[1:], with_value)
    if rest[:1] == ("workspace",) or rest[:2] == ("workspaces", "foreach"):
        rest = skip_options(rest[2:], ("--include", "--exclude", "--from"))
    verb = rest[:1] if rest[:1] in (("run",), ("exec",)) else ()
    rest = skip_options(rest[len(verb) :], with_value)
    if not rest or not {"--help", "-h", "--version"}.isdisjoint(words):
        return words
    is_program = verb == ("exec",) or (name != "npm" and _RUNNER.match(" ".join(rest)))
    return rest if is_program else (name, *verb, *rest)
