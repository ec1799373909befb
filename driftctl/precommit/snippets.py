"""What to add, and where, so that another tool's hook runs the check."""

import json
import textwrap
from pathlib import Path
from typing import NamedTuple

from driftctl.precommit import hook_script
from driftctl.precommit.hooks_dir import HooksDir, Owner
from driftctl.text.decoding import decode_file
from driftctl.worktree.git.layout import read_or_empty

_FRAMEWORK_FILE = ".pre-commit-config.yaml"
_FRAMEWORK_ENTRY = """\
- repo: local
  hooks:
    - id: driftctl
      name: driftctl
      entry: sh -c
      args: ['{line}']
      language: system
      pass_filenames: false
      always_run: true
      verbose: true
      stages: [pre-commit]"""
_LEFTHOOK_KEYS = ("pre-commit", "commands")


class Snippet(NamedTuple):
    file: Path
    lines: str
    place: str = ""
    """Where in the file the lines go, if not at its end."""


def snippet_for(hooks: HooksDir, owner: Owner | None) -> Snippet:
    line = hook_script.SHARED_LINE
    match owner:
        case Owner.HUSKY if hooks.path.name == "hooks":  # husky 4 generates git's own hooks from package.json.
            return Snippet(hooks.root / "package.json", f'"pre-commit": {json.dumps(line)}', "in `husky.hooks`")
        case Owner.HUSKY:  # husky 9 generates hooks in `.husky/_`, which run the user's in the folder above.
            return Snippet(hooks.path.parent / "pre-commit" if hooks.path.name == "_" else hooks.hook, line)
        case Owner.LEFTHOOK:
            return _for_lefthook(hooks.lefthook_file(), line)
        case Owner.FRAMEWORK:
            return Snippet(hooks.root / _FRAMEWORK_FILE, _FRAMEWORK_ENTRY.format(line=line), "under `repos:`")
    return Snippet(hooks.hook, line if owner is Owner.COMMITTED else hook_script.local_line())


def _for_lefthook(file: Path, line: str) -> Snippet:
    """Leave out the keys that the file already has, since lefthook refuses a repeated one."""
    if file.suffix == ".toml":
        return Snippet(file, f"[pre-commit.commands.driftctl]\nrun = {json.dumps(line)}")
    if file.suffix.startswith(".json"):
        return Snippet(file, f'"driftctl": {json.dumps({"run": line})}', "in `pre-commit.commands`")
    depth, column = _existing_keys(file)
    rows = [*(f"{key}:" for key in (*_LEFTHOOK_KEYS[depth:], "driftctl")), f"run: {line}"]
    lines = textwrap.indent("\n".join("  " * level + row for level, row in enumerate(rows)), " " * column)
    place = " in ".join(f"`{key}:`" for key in reversed(_LEFTHOOK_KEYS[:depth]))
    return Snippet(file, lines, place and f"right below {place}")


def _existing_keys(file: Path) -> tuple[int, int]:
    """Return how many of the nested keys a YAML file has, and the column of the entries below the last one."""
    import yaml

    try:
        node = yaml.compose(decode_file(read_or_empty(file)).text, yaml.SafeLoader)
    except yaml.YAMLError:
        return 0, 0
    depth = column = 0
    for name in _LEFTHOOK_KEYS:
        entries = node.value if isinstance(node, yaml.MappingNode) else []
        key, node = next((it for it in entries if it[0].value == name), (None, None))
        if not key:
            break
        children = node.value if isinstance(node, yaml.MappingNode) else []
        depth, column = depth + 1, children[0][0].start_mark.column if children else key.start_mark.column + 2
    return depth, column
