"""Every setting, with its default and its meaning."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any

from driftctl.model.finding import Kind

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


class Form(Enum):
    """What a value must look like."""

    COUNT = "a whole number above 0"
    SHARE = "a number from 0 to 1"
    SIZE = "a size, such as 500KiB or 10MiB"
    DURATION = "a duration, such as 90s, 30m or 2h"
    SWITCH = "true or false"
    PATH = "a path inside the project"
    PATTERNS = "a list of gitignore patterns"
    COMMANDS = "a command, or a list of commands"


@dataclass(frozen=True)
class Setting:
    key: str
    form: Form
    default: Any
    meaning: str
    in_project: bool
    """An agent or a clone can write the project's file, so it may only tune rules and name files."""


def _setting(form: Form, default: Any, meaning: str, *, in_project: bool = True) -> Any:
    return field(default=default, metadata={"form": form, "meaning": meaning, "in_project": in_project})


def _personal(form: Form, default: Any, meaning: str) -> Any:
    return _setting(form, default, meaning, in_project=False)


@dataclass(frozen=True)
class Settings:
    """The key of a field is its name with the first underscore as a dot."""

    goal_file: str = _setting(Form.PATH, "", "The goal file, in place of GOAL.md or REQUIREMENTS.md")
    goal_off_distance: int = _setting(Form.COUNT, 75, "The distance from which a step is off goal")
    plan_file: str = _setting(Form.PATH, "", "The plan file, in place of PLAN.md, TODO.md and TASKS.md")
    checks_commands: tuple[str, ...] = _setting(Form.COMMANDS, (), "More commands that count as checks")
    session_gap: float = _setting(Form.DURATION, 1800.0, "The idle time that ends a session")

    pivot_lines: int = _setting(Form.COUNT, 200, "Lines added plus removed in a pivot; less is an ordinary edit")
    pivot_removed_lines: int = _setting(Form.COUNT, 50, "Lines removed in a pivot; less is growth")
    pivot_project_share: float = _setting(Form.SHARE, 0.3, "The share of the project's lines that a pivot changes")
    pivot_session_share: float = _setting(Form.SHARE, 0.5, "Or the share of the session's added lines that it removes")
    repeat_lines: int = _setting(Form.COUNT, 6, "Lines in a copy; shorter runs are idioms")
    repeat_tokens: int = _setting(Form.COUNT, 50, "Tokens in a copy; fewer match by chance")
    rewrite_tokens: int = _setting(Form.COUNT, 12, "Tokens in a rewritten function; fewer cost nothing to retype")
    rewrite_file_share: float = _setting(Form.SHARE, 0.6, "The share of a new file's lines that a deleted one held")
    request_similarity: float = _setting(Form.SHARE, 0.6, "The share of words that two requests have in common")

    limits_file_size: int = _personal(Form.SIZE, 10 * MIB, "Larger files are skipped")
    limits_parse_size: int = _personal(Form.SIZE, MIB, "Larger files are stored, but not read for findings")
    limits_files: int = _personal(Form.COUNT, 500_000, "A project with more files is refused")
    limits_first_snapshot: int = _personal(Form.SIZE, 5 * GIB, "A larger first snapshot is refused")
    limits_lock_wait: float = _personal(Form.DURATION, 60.0, "How long to wait for another driftctl")
    limits_analysis_time: float = _personal(Form.DURATION, 1.0, "How long a snapshot may spend on findings")
    secrets_patterns: tuple[str, ...] = _personal(Form.PATTERNS, (), "More files that are never copied")

    rules_off: frozenset[Kind] = frozenset()

    def is_plan_file(self, path: str) -> bool:
        return path == self.plan_file if self.plan_file else path.lower() in ("plan.md", "todo.md", "tasks.md")

    def goal_files_among(self, paths: Iterable[str]) -> list[str]:
        """The one that counts comes first."""
        if self.goal_file:
            return [path for path in paths if path == self.goal_file]
        return sorted((path for path in paths if path.lower() in ("goal.md", "requirements.md")), key=str.lower)

    def get(self, key: str) -> Any:
        if key.startswith("rules."):
            return Kind(key.removeprefix("rules.")) not in self.rules_off
        return getattr(self, key.replace(".", "_"))

    def with_values(self, values: Mapping[str, Any]) -> "Settings":
        switches = {Kind(key.removeprefix("rules.")): on for key, on in values.items() if key.startswith("rules.")}
        off = {kind for kind in Kind if not switches.get(kind, kind not in self.rules_off)}
        plain = {key.replace(".", "_"): value for key, value in values.items() if not key.startswith("rules.")}
        return replace(self, **plain, rules_off=frozenset(off))

    @property
    def analysis_key(self) -> str:
        """Changes whenever the findings in an index would. Switches do not: they hide findings when they are read."""
        deciding = ("plan.", "pivot.", "repeat.", "rewrite.", "request.", "limits.parse_size")
        return repr([self.get(key) for key in SETTINGS if key.startswith(deciding)])


SETTINGS: Mapping[str, Setting] = {
    setting.key: setting
    for setting in (
        *(
            Setting(f.name.replace("_", ".", 1), default=f.default, **f.metadata)
            for f in fields(Settings)
            if f.metadata
        ),
        *(Setting(f"rules.{kind}", Form.SWITCH, True, f"Report {kind}", in_project=True) for kind in Kind),
    )
}

_SIZE_UNITS = {"": 1, "b": 1} | {
    letter + tail: factor for letter, factor in (("k", KIB), ("m", MIB), ("g", GIB)) for tail in ("", "b", "ib")
}
_TIME_UNITS = {
    name: factor
    for factor, names in ((1, "s sec second seconds"), (60, "m min minute minutes"), (3600, "h hour hours"))
    for name in names.split()
} | {"": 60}
_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def parse_value(form: Form, value: object) -> Any:
    """A value from a file or the command line. Raises ValueError if it does not have the form."""
    if form in (Form.PATTERNS, Form.COMMANDS):
        patterns = value.split("," if form is Form.PATTERNS else "\n") if isinstance(value, str) else value
        if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
            raise ValueError
        return tuple(pattern.strip() for pattern in patterns if pattern.strip())
    text = str(value).strip()
    match form:
        case Form.SWITCH if text.lower() in _SWITCHES:
            return _SWITCHES[text.lower()]
        case Form.PATH if isinstance(value, str) and not text.startswith(("/", "~")) and ".." not in text.split("/"):
            return text.removeprefix("./")
        case Form.COUNT if int(text) > 0:
            return int(text)
        case Form.SHARE if 0 <= float(text) <= 1:
            return float(text)
        case Form.SIZE:
            return int(_quantity(text, _SIZE_UNITS))
        case Form.DURATION:
            return _quantity(text, _TIME_UNITS)
    raise ValueError


def _quantity(text: str, units: Mapping[str, int]) -> float:
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", text.lower())
    if not parts or parts[2] not in units or not math.isfinite(amount := float(parts[1]) * units[parts[2]]):
        raise ValueError
    return amount


def format_value(form: Form, value: Any) -> Any:
    """The value as it is written in a settings file. `parse_value` reads it back."""
    match form:
        case Form.SIZE:
            return _in_largest_unit(value, {"GiB": GIB, "MiB": MIB, "KiB": KIB, "B": 1})
        case Form.DURATION:
            return _in_largest_unit(value, {"h": 3600, "m": 60, "s": 1})
        case Form.PATTERNS | Form.COMMANDS:
            return list(value)
    return value


def _in_largest_unit(value: float, units: Mapping[str, int]) -> str:
    name = next((name for name, factor in units.items() if value and value % factor == 0), list(units)[-1])
    return f"{value / units[name]:f}".rstrip("0").rstrip(".") + name
