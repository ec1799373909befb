"""Every setting, with its default and its meaning."""

from collections.abc import Iterable, Mapping
from typing import Any

from driftctl.model.alert_settings import AlertSettings
from driftctl.model.daemon_settings import DaemonSettings
from driftctl.model.forms import GIB, MIB, Form, Setting, personal, setting
from driftctl.model.guard_settings import GuardSettings
from driftctl.model.kinds import Kind
from driftctl.model.price_settings import PriceSettings
from driftctl.model.proxy_settings import ProxySettings
from driftctl.model.rule_settings import RuleSettings
from driftctl.model.store_settings import StoreSettings

_OFF_BY_DEFAULT = frozenset({Kind.ERROR_FREE_STREAK})


class Settings(AlertSettings, ProxySettings, RuleSettings, GuardSettings, PriceSettings, StoreSettings, DaemonSettings):
    """The key of a field is its name with the first underscore as a dot.

    It is no dataclass, because defining one of this size takes as long as starting Python, and every hook would pay.
    """

    goal_file: str = setting(Form.PATH, "", "The goal file, in place of GOAL.md or REQUIREMENTS.md")
    goal_off_distance: int = setting(Form.COUNT, 75, "The distance from which a step is off goal")
    plan_file: str = setting(Form.PATH, "", "The plan file, in place of PLAN.md, TODO.md and TASKS.md")
    checks_commands: tuple[str, ...] = setting(Form.COMMANDS, (), "More commands that count as checks")
    session_gap: float = setting(Form.DURATION, 1800.0, "The idle time that ends a session")

    pivot_lines: int = setting(Form.COUNT, 200, "Lines added plus removed in a pivot; less is an ordinary edit")
    pivot_removed_lines: int = setting(Form.COUNT, 50, "Lines removed in a pivot; less is growth")
    pivot_project_share: float = setting(Form.SHARE, 0.3, "The share of the project's lines that a pivot changes")
    pivot_session_share: float = setting(Form.SHARE, 0.5, "Or the share of the session's added lines that it removes")
    repeat_lines: int = setting(Form.COUNT, 6, "Lines in a copy; shorter runs are idioms")
    repeat_tokens: int = setting(Form.COUNT, 50, "Tokens in a copy; fewer match by chance")
    rewrite_tokens: int = setting(Form.COUNT, 12, "Tokens in a rewritten function; fewer cost nothing to retype")
    rewrite_file_share: float = setting(Form.SHARE, 0.6, "The share of a new file's lines that a deleted one held")
    request_similarity: float = setting(Form.SHARE, 0.6, "The share of words that two requests have in common")

    limits_file_size: int = personal(Form.SIZE, 10 * MIB, "Larger files are skipped")
    limits_parse_size: int = personal(Form.SIZE, MIB, "Larger files are stored, but not read for findings")
    limits_files: int = personal(Form.COUNT, 500_000, "A project with more files is refused")
    limits_first_snapshot: int = personal(Form.SIZE, 5 * GIB, "A larger first snapshot is refused")
    limits_lock_wait: float = personal(Form.DURATION, 60.0, "How long to wait for another driftctl")
    limits_analysis_time: float = personal(Form.DURATION, 1.0, "How long a snapshot may spend on findings")
    secrets_patterns: tuple[str, ...] = personal(Form.PATTERNS, (), "More files that are never copied")

    rules_off: frozenset[Kind]

    def __init__(self, **values: Any) -> None:
        if unknown := values.keys() - {*_FIELDS, "rules_off"}:
            raise TypeError(f"Settings has no field {min(unknown)}")
        vars(self).update({name: it.default for name, it in _FIELDS.items()}, rules_off=_OFF_BY_DEFAULT)
        vars(self).update(values)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Settings do not change. `with_values` makes others.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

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
        return Settings(**vars(self) | plain | {"rules_off": frozenset(off)})

    @property
    def analysis_key(self) -> str:
        """Changes whenever the findings in an index would. Switches do not: they hide findings when they are read."""
        deciding = ("plan.", "pivot.", "repeat.", "rewrite.", "request.", "limits.parse_size")
        return repr([self.get(key) for key in SETTINGS if key.startswith(deciding)])


_FIELDS = {
    name: it for part in reversed(Settings.__mro__) for name, it in vars(part).items() if isinstance(it, Setting)
}
SETTINGS: Mapping[str, Setting] = {
    it.key: it
    for it in (
        *(it._replace(key=name.replace("_", ".", 1)) for name, it in _FIELDS.items()),
        *(
            Setting(f"rules.{kind}", Form.SWITCH, kind not in _OFF_BY_DEFAULT, f"Report {kind}", in_project=True)
            for kind in Kind
            if kind is not Kind.OVER_LIMIT
        ),
        Setting(f"rules.{Kind.OVER_LIMIT}", Form.SWITCH, True, "Hold runs to their limit or budget", in_project=False),
    )
}
