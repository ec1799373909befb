"""Every setting, with its default and its meaning."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from driftctl.config.value_types import DAY, GIB, MIB, ValueType
from driftctl.model.findings import Kind

TRANSCRIPT_LINE = 32 * MIB
_OFF_BY_DEFAULT = frozenset({Kind.ERROR_FREE_STREAK})


class Setting(NamedTuple):
    key: str
    form: ValueType
    default: Any
    meaning: str
    in_project: bool
    """Whether the project's file may set it. An agent can write that file, so it only tunes rules and names files."""


def setting(form: ValueType, default: Any, meaning: str, *, in_project: bool = True) -> Any:
    """Declare a field of `Settings`."""
    return field(default=default, metadata={"form": form, "meaning": meaning, "in_project": in_project})


def user_only(form: ValueType, default: Any, meaning: str) -> Any:
    return setting(form, default, meaning, in_project=False)


@dataclass(frozen=True, repr=False, eq=False)
class Settings:
    """The key of a setting is the field's name with the first underscore as a dot."""

    daemon_idle: float = user_only(ValueType.DURATION, 1800.0, "The daemon exits after this long without a request")
    watch_quiet: float = user_only(
        ValueType.DURATION, 1.0, "How long the files must be still before `watch` records them"
    )

    retention_age: float = user_only(
        ValueType.DURATION, 30.0 * DAY, "How long a step is kept after the next one is made"
    )
    retention_steps: int = user_only(
        ValueType.COUNT, 1000, "How many of the latest steps are kept, however old they are"
    )

    limits_transcript_line: int = user_only(ValueType.SIZE, TRANSCRIPT_LINE, "The longest line read from a transcript")
    prices_models: tuple[str, ...] = user_only(
        ValueType.PRICES, (), "Dollars per million tokens: MODEL input=3 output=15"
    )

    guard_mode: str = user_only(ValueType.MODE, "hint", "The mode of a project for which `guard mode` has set none")
    guard_brief: bool = user_only(
        ValueType.SWITCH, False, "Give the agent the brief at session start, not just the goal"
    )
    guard_refusals: int = user_only(ValueType.COUNT, 3, "Refusals of a repeated call before the run is stopped")
    guard_budget: int = user_only(
        ValueType.CAP, 0, "Calls that a run may make where no limit has been learnt; 0 is any"
    )
    guard_lock_wait: float = user_only(ValueType.DURATION, 3.0, "How long a hook waits for a busy store")
    guard_off_goal_steps: int = setting(ValueType.COUNT, 3, "Off-goal steps in a row before the goal is quoted")
    guard_strict_subagents: tuple[str, ...] = user_only(
        ValueType.NAMES, (), "Types of subagent that are sent back once if their work traces to nothing in the goal"
    )
    guard_exempt_subagents: tuple[str, ...] = setting(
        ValueType.NAMES, ("Explore", "Plan"), "Types of subagent whose work is not held against the goal"
    )

    loop_repeats: int = setting(
        ValueType.COUNT, 3, "Times that a call and its result occur in a loop; twice is a retry"
    )
    loop_window: int = setting(ValueType.COUNT, 8, "The latest calls among which they are counted")
    loop_wait_repeats: int = setting(ValueType.COUNT, 20, "The same count for a call that waits or polls")
    loop_wait_window: int = setting(ValueType.COUNT, 40, "The latest calls among which those are counted")
    loop_similarity: float = setting(ValueType.SHARE, 0.85, "The share of words that the inputs of a near-repeat share")
    loop_exempt_tools: tuple[str, ...] = setting(
        ValueType.NAMES, (), "Tools that may repeat freely; * matches anything"
    )
    cycle_rounds: int = setting(ValueType.COUNT, 3, "Times that a sequence of calls goes round")
    cycle_length: int = setting(ValueType.COUNT, 5, "Calls in the longest such sequence")
    cycle_file_rounds: int = setting(
        ValueType.COUNT, 2, "Times that the files go from one state to another; 2 is A B A B"
    )
    failure_repeats: int = setting(ValueType.COUNT, 3, "States of the files on which a check fails with one error")
    stagnant_inputs: int = setting(ValueType.COUNT, 3, "Different inputs in a row that get one error from a tool")
    standstill_calls: int = setting(ValueType.COUNT, 30, "Calls with no change to files in a standstill")
    standstill_new_share: float = setting(ValueType.SHARE, 0.2, "The share of new output lines that shows progress")
    streak_calls: int = setting(ValueType.COUNT, 8, "Calls without an error that make a note")
    streak_warning_calls: int = setting(ValueType.COUNT, 15, "Calls without an error that make a warning")

    thinking_similarity: float = setting(ValueType.SHARE, 0.8, "How alike repeated lines or blocks of reasoning are")
    thinking_lines: int = setting(ValueType.COUNT, 4, "Similar lines of reasoning in a row")
    thinking_window: int = setting(ValueType.COUNT, 100, "The latest lines among which repetition is measured")
    thinking_repeated_share: float = setting(ValueType.SHARE, 0.75, "The share of those that repeat an earlier one")
    thinking_blocks: int = setting(ValueType.COUNT, 3, "Similar blocks of reasoning in a row")
    thinking_block_size: int = setting(ValueType.COUNT, 100, "Characters in a block; shorter ones are stock phrases")

    claims_messages: int = setting(ValueType.COUNT, 20, "The latest messages whose claims are counted")
    claims_warning_ratio: float = setting(ValueType.SHARE, 0.3, "Calls per claim below which there is a warning")
    claims_error_ratio: float = setting(ValueType.SHARE, 0.1, "Calls per claim below which there is an error")

    proxy_upstream: str = user_only(ValueType.URL, "", "Where the proxy forwards to")
    proxy_anthropic_upstream: str = user_only(ValueType.URL, "", "Where it forwards Anthropic's requests to instead")
    proxy_openai_upstream: str = user_only(ValueType.URL, "", "Where it forwards OpenAI's requests to instead")
    proxy_hold: float = user_only(ValueType.DURATION, 120.0, "How long a held call waits for an answer; 0 holds none")
    proxy_watched: bool = user_only(ValueType.SWITCH, False, "Hold calls even with no dashboard or terminal open")
    proxy_store_wait: float = user_only(
        ValueType.DURATION, 1.0, "How long a request or its reply may wait for the store"
    )
    limits_proxy_request: int = user_only(ValueType.SIZE, 64 * MIB, "The proxy refuses a larger request")

    alerts_urls: tuple[str, ...] = user_only(ValueType.SECRET_URLS, (), "Where alerts go, as apprise URLs")
    alerts_cost: float = user_only(ValueType.DOLLARS, 0.5, "A finding that costs this many dollars raises an alert")
    alerts_retry: float = user_only(
        ValueType.DURATION, 10.0, "The wait before a failed alert is tried again; it then grows"
    )

    export_auto: bool = user_only(ValueType.SWITCH, False, "Export in the background while agents work")
    export_interval: float = user_only(ValueType.DURATION, 10.0, "The time between two exports in the background")
    export_endpoint: str = user_only(ValueType.URL, "", "The OTLP receiver, in place of OTEL_EXPORTER_OTLP_ENDPOINT")
    export_content: bool = user_only(
        ValueType.SWITCH, False, "Export redacted excerpts of commands, output and prompts too"
    )
    export_backlog: int = user_only(
        ValueType.COUNT, 50_000, "Calls that may wait for export; older ones are passed over"
    )

    goal_file: str = setting(ValueType.PATH, "", "The goal file, in place of GOAL.md or REQUIREMENTS.md")
    goal_off_distance: int = setting(ValueType.COUNT, 75, "The distance from which a step is off goal")
    plan_file: str = setting(ValueType.PATH, "", "The plan file, in place of PLAN.md, TODO.md and TASKS.md")
    checks_commands: tuple[str, ...] = setting(ValueType.COMMANDS, (), "More commands that count as checks")
    session_gap: float = setting(ValueType.DURATION, 1800.0, "The idle time that ends a session")

    pivot_lines: int = setting(ValueType.COUNT, 200, "Lines added plus removed in a pivot; less is an ordinary edit")
    pivot_removed_lines: int = setting(ValueType.COUNT, 50, "Lines removed in a pivot; less is growth")
    pivot_project_share: float = setting(ValueType.SHARE, 0.3, "The share of the project's lines that a pivot changes")
    pivot_session_share: float = setting(
        ValueType.SHARE, 0.5, "Or the share of the session's added lines that it removes"
    )
    repeat_lines: int = setting(ValueType.COUNT, 6, "Lines in a copy; shorter runs are idioms")
    repeat_tokens: int = setting(ValueType.COUNT, 50, "Tokens in a copy; fewer match by chance")
    rewrite_tokens: int = setting(ValueType.COUNT, 12, "Tokens in a rewritten function; fewer cost nothing to retype")
    rewrite_file_share: float = setting(ValueType.SHARE, 0.6, "The share of a new file's lines that a deleted one held")
    request_similarity: float = setting(ValueType.SHARE, 0.6, "The share of words that two requests have in common")

    limits_file_size: int = user_only(ValueType.SIZE, 10 * MIB, "Larger files are skipped")
    limits_parse_size: int = user_only(ValueType.SIZE, MIB, "Larger files are stored, but not read for findings")
    limits_files: int = user_only(ValueType.COUNT, 500_000, "A project with more files is refused")
    limits_first_snapshot: int = user_only(ValueType.SIZE, 5 * GIB, "A larger first snapshot is refused")
    limits_lock_wait: float = user_only(ValueType.DURATION, 60.0, "How long to wait for another driftctl")
    limits_analysis_time: float = user_only(ValueType.DURATION, 1.0, "How long a snapshot may spend on findings")
    secrets_patterns: tuple[str, ...] = user_only(ValueType.PATTERNS, (), "More files that are never copied")

    rules_off: frozenset[Kind] = _OFF_BY_DEFAULT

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
    it.key: it
    for it in (
        *(
            Setting(it.name.replace("_", ".", 1), default=it.default, **it.metadata)
            for it in fields(Settings)
            if it.metadata
        ),
        *(
            Setting(f"rules.{kind}", ValueType.SWITCH, kind not in _OFF_BY_DEFAULT, f"Report {kind}", in_project=True)
            for kind in Kind
            if kind is not Kind.OVER_LIMIT
        ),
        Setting(
            f"rules.{Kind.OVER_LIMIT}", ValueType.SWITCH, True, "Hold runs to their limit or budget", in_project=False
        ),
    )
}
