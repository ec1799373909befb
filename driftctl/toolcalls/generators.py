"""Recognizes commands whose changes follow from other work: formatters, code generators and package managers."""

import re

_GENERATOR = re.compile(
    r"(?:^|[\s:])(?:fmt|format|gofmt|goimports|rustfmt|clang-format|prettier|black|isort|--fix|--write|generate|codegen"
    r"|install|ci|lock|tidy)(?:$|[\s:;])"
)
_OWN_EDIT = re.compile(r"<<|(?<![\d&])>(?!&| ?/dev/null)|\b(?:sed|perl|rm|mv|cp|tee|patch)\s")


def runs_generator(command: str) -> bool:
    return bool(_GENERATOR.search(command)) and not _OWN_EDIT.search(command)
