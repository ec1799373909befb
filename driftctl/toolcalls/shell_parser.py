"""Parses enough of the shell's grammar to tell which programs a line runs, and whose exit status it ends with."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

Words = tuple[str, ...]

_TOKEN = re.compile(
    r"""(?P<skip>[ \t\r]+|\\\n|\#[^\n]*)
      | (?P<redirect>\d*(?:&>>?|>>|[<>]&|<<<|<<-?|>\||[<>]))
      | (?P<operator>&&|\|\||\|&|[|&;\n()])
      | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|`[^`]*`|\\.|[^\s'"\\|&;()<>])+)
      | (?P<invalid>.)""",
    re.VERBOSE | re.DOTALL,
)
_LITERAL_WORD = r"""(?:'[^']*'|"(?:[^"\\$`]|\\.)*"|[^'"\\$`{}#])+"""
_HERE_DOCUMENT = r"""(?sm)(?<!<)<<-?\s*["'\\]?(\w++)["']?([^\n]*+)\n.*?(?:^[ \t]*+\1$|\Z)"""
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash"}
_KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do"}
_BRANCHING = _KEYWORDS | {"for", "case", "trap", "function"}
# Programs that run another and end as it does, each with those of its options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("time", "exec", "nohup", "stdbuf", "xvfb-run", "npx", "bunx", "uvx", "{"), ""),
    **dict.fromkeys(("cross-env", "c8", "nyc", "xcrun", "bun x", "pnpm dlx", "devbox run", "op run"), ""),
    **{f"{it} run": "" for it in ("poetry", "pipenv", "pdm", "hatch", "pixi", "rye", "pipx", "coverage")},
    **{f"{it} exec": "" for it in ("bundle", "npm", "pnpm", "yarn")},
    "env": "-u",
    "nice": "-n",
    "timeout": "-s -k --signal --kill-after",
    "uv run": "--with --extra --group --python -p --package --project --directory",
    **{f"{it} run": "-n -p --name --prefix" for it in ("conda", "mamba", "micromamba")},
    "dotenv": "-e -c -v",
}
# Programs whose own arguments end at a marker, which the command follows.
_MARKED_WRAPPERS = {"mise exec": "--", "mise x": "--", "doppler run": "--", "nix develop": "-c --command"}
_CONTAINER_TOOLS = ("docker", "docker-compose", "podman", "podman-compose", "nerdctl")
_CONTAINER_FLAGS = (
    r"-[itTPq]+|--(?:rm|init|interactive|tty|privileged|no-\w+|build|service-ports|quiet\S*|remove-orphans)|.*=.*"
)
"""The options that are not followed by a value."""


class Stage(NamedTuple):
    """One simple command, without its wrappers, variables and redirections."""

    words: Words
    then: str = ";"
    """The operator after it."""


class Script(NamedTuple):
    stages: tuple[Stage, ...]
    is_plain: bool = True
    """False where branches, loops or nesting make it uncertain whose status the script ends with."""
    redirected: Words = ()
    """The files that its output is sent to."""
    has_groups: bool = False
    """Whether a pipe may apply to several of the stages before it."""

    def has_option(self, pattern: str, before: int) -> bool:
        settings = [it.words for it in self.stages[:before] if it.words[0] == "set"]
        named = [sign for words in settings for sign in re.findall(rf"([-+])(?:{pattern})(?!\S)", " ".join(words))]
        return named[-1:] == ["-"]


def from_words(argv: Sequence[str]) -> Script:
    """Parse a program and its arguments, which may be a shell and its script."""
    return parse(shlex.join(argv))


@lru_cache(maxsize=4)  # Several rules ask about one call.
def parse(line: str) -> Script:
    stages: list[Stage] = []
    outer, redirected, has_groups = _split_stages(line)
    is_plain = True
    for stage in outer:
        is_plain &= stage.words[0] not in _BRANCHING and stage.then != "?"
        if not (words := _strip_wrappers(stage.words)):
            continue
        in_container = _strip_wrappers(_container_command(words))
        words = in_container or words
        if (inner := _inner_script(words)) and inner.stages:
            if in_container:  # Its folders are not this machine's.
                inner = inner._replace(stages=tuple(it for it in inner.stages if it.words[0] != "cd") or inner.stages)
            has_groups |= inner.has_groups or stage.then == "|"
            # Its options, and its `;` and `||`, hold only inside it.
            is_alone = len(outer) == 1 or all(it.then == "&&" for it in inner.stages[:-1])
            is_plain &= inner.is_plain and is_alone
            redirected += inner.redirected
            last = inner.stages[-1]
            stages += [*inner.stages[:-1], last if last.then == "&" else last._replace(then=stage.then)]
        else:
            stages.append(Stage(words, stage.then))
    return Script(tuple(stages), is_plain, tuple(redirected), has_groups)


def literal_commands(line: str) -> list[Words] | None:
    """Return the commands of a plain list or pipeline, or None if the shell might do more than run them as written.

    Unlike `parse`, this rejects all that it does not know, such as a substitution or a redirection to a file.
    """
    commands: list[Words] = [()]
    redirect = ""
    for token in _TOKEN.finditer(f"{line}\n"):
        if not token[0].strip(" \t"):
            continue
        if redirect:
            if not re.fullmatch(r"\d*>/dev/null|2>&1", redirect + token[0]):
                return None
        elif token["operator"] in ("&&", "||", "|", ";", "\n"):
            commands.append(())
        elif token["word"] and re.fullmatch(_LITERAL_WORD, token[0]):
            commands[-1] += (_unquote(token[0]),)
        elif not token["redirect"]:
            return None
        redirect = token["redirect"]
    return [words for words in commands if words]


def program(words: Words) -> str:
    return posixpath.basename(words[0])


def _split_stages(line: str) -> tuple[list[Stage], list[str], bool]:
    """Return a line's simple commands, the files that output is redirected to, and whether a group is piped."""
    found: list[Stage] = []
    words: list[str] = []
    redirected: list[str] = []
    redirect, has_groups = None, False
    for token in _TOKEN.finditer((re.sub(_HERE_DOCUMENT, r"\2", line) if "<<" in line else line) + "\n"):
        if token["word"] and not redirect and token["word"] != "}":
            words.append(_unquote(token["word"]))
        elif token["word"] and redirect and redirect.endswith((">", ">|")):
            redirected.append(_unquote(token["word"]))
        elif operator := token["operator"]:
            then = {"\n": ";", "|&": "|", ")": ";", "(": "?"}.get(operator, operator)
            if words:
                found.append(Stage(tuple(words), then))
            elif found and operator in ("&&", "||", "|", "|&", "&"):  # It follows a group.
                found[-1] = found[-1]._replace(then=then)
                has_groups |= then == "|"
            words = []
        if token.lastgroup not in ("skip", "invalid"):
            redirect = token["redirect"]
    return found, redirected, has_groups


def _unquote(word: str) -> str:
    if not any(mark in word for mark in "'\"\\ \t\n"):
        return word
    if word[0] == word[-1] in "'\"" and word.count(word[0]) == 2 and (word[0] == "'" or "\\" not in word):
        return word[1:-1]
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _strip_wrappers(words: Words) -> Words:
    while words:
        name = program(words)
        wrapper = next((it for it in (" ".join((name, *words[1:2])), name) if it in _WRAPPERS), None)
        if _ASSIGNMENT.match(words[0]) or words[0] in _KEYWORDS:
            words = words[1:]
        elif wrapper:
            words = skip_options(words[len(wrapper.split()) :], _WRAPPERS[wrapper].split())
            words = words[1:] if wrapper == "timeout" else words
        elif markers := set(_MARKED_WRAPPERS.get(" ".join((name, *words[1:2])), "").split()).intersection(words):
            words = words[min(map(words.index, markers)) + 1 :]
        elif re.fullmatch(r"(?:python|pypy)[\d.]*", name):
            rest = skip_options(words[1:], ("-W", "-X"))
            if "-m" not in words[1 : len(words) - len(rest)]:
                return ("python", *words[1:])
            words = rest
        else:
            break
    return words


def _container_command(words: Words) -> Words:
    """Return the command of a `docker run` or `exec` that waits for it, or ()."""
    if program(words) not in _CONTAINER_TOOLS:
        return ()
    rest, names = words[1:], list[str]()
    while rest and len(names) < 2:  # The subcommand, and then the image, service or container.
        if re.fullmatch(r"-[it]*d[it]*|--detach|--entrypoint.*", rest[0]):
            return ()
        is_option = rest[0].startswith("-")
        if not is_option and (names or rest[0] not in ("compose", "container")):
            names.append(rest[0])
        rest = rest[2 if is_option and not re.fullmatch(_CONTAINER_FLAGS, rest[0]) else 1 :]
    return rest if names[:1] in (["run"], ["exec"]) else ()


def skip_options(words: Words, with_value: Sequence[str]) -> Words:
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in with_value else 1 :]
    return words


def _inner_script(words: Words) -> Script | None:
    if program(words) not in _SHELLS:
        return None
    rest = skip_options(words[1:], ("-o", "-eo", "-euo", "-euxo"))
    options = words[1 : len(words) - len(rest)]
    if not rest or not any(re.fullmatch(r"-[a-z]*c[a-z]*", it) for it in options):
        return None
    script = parse(rest[0])
    is_strict = any(re.fullmatch(r"-[a-z]*e[a-z]*|pipefail|errexit", it) for it in options)
    return script._replace(stages=(Stage(("set", *options), "&&"), *script.stages)) if is_strict else script
