"""Every setting, with its default and its meaning."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, NoReturn

from driftctl.config.value_types import DAY, GIB, MIB, ValueType
from driftctl.model.findings import Kind
from driftctl.system.struct import Field, Struct

MAX_TRANSCRIPT_LINE = 32 * MIB
_OFF_BY_DEFAULT = frozenset({Kind.ERROR_FREE_STREAK})
_PROJECT_PREFIXES = (
    *("goal.", "plan.", "checks.", "session.", "rules.", "pivot.", "repeat.", "rewrite.", "request.", "loop."),
    *("cycle.", "failure.", "stagnant.", "standstill.", "streak.", "thinking.", "claims."),
    *("guard.off_goal_steps", "guard.exempt_subagents"),
)


class Setting(NamedTuple):
    key: str
    value_type: ValueType
    default: Any
    meaning: str

    @property
    def in_project(self) -> bool:
        """Whether the project's file may set it. An agent can edit that file, so it must not loosen any limit."""
        return self.key.startswith(_PROJECT_PREFIXES) and self.key != f"rules.{Kind.OVER_LIMIT}"


class _SettingField(Field):
    def __init__(self, value_type: ValueType, default: Any, meaning: str) -> None:
        super().__init__(lambda: default)
        self.definition = value_type, default, meaning


_setting: Callable[[ValueType, Any, str], Any] = _SettingField
_count = partial(_setting, ValueType.COUNT)
_share = partial(_setting, ValueType.SHARE)
_size = partial(_setting, ValueType.SIZE)
_duration = partial(_setting, ValueType.DURATION)
_switch = partial(_setting, ValueType.SWITCH)
_names = partial(_setting, ValueType.NAMES, ())
_url = partial(_setting, ValueType.URL, "")


class Settings(Struct):
    """The key of a setting is the field's name with the first underscore as a dot."""

    daemon_idle: float = _duration(1800.0, "The daemon exits after this long without a snapshot or a hook.")
    watch_quiet: float = _duration(1.0, "`watch` takes a snapshot once no file has changed for this long.")

    retention_age: float = _duration(30.0 * DAY, "A step is kept for this long after the next one is made.")
    retention_steps: int = _count(1000, "This many of the latest steps are kept, however old they are.")

    limits_transcript_line: int = _size(MAX_TRANSCRIPT_LINE, "A transcript line longer than this is not read.")
    prices_models: tuple[str, ...] = _setting(
        ValueType.PRICES, (), "Set prices in dollars per million tokens, as `MODEL input=3 output=15`."
    )

    hooks_exclude: tuple[str, ...] = _setting(
        ValueType.FOLDERS, (), "Global and plugin hooks skip the repositories in these folders."
    )

    guard_mode: str = _setting(ValueType.MODE, "hint", "A project uses this mode until `guard mode` sets another.")
    guard_brief: bool = _switch(False, "Give the agent the whole brief at session start, not just the goal.")
    guard_refusals: int = _count(3, "A repeated call is refused this many times before the run is stopped.")
    guard_budget: int = _setting(ValueType.CAP, 0, "Allow a run this many calls until a limit is learned; 0 is no cap.")
    guard_lock_wait: float = _duration(3.0, "An agent hook waits this long for a busy store.")
    guard_claims_interval: float = _duration(600.0, "Judge a run's claims this often; with 0, only at its stop.")
    guard_stagnation: float = _duration(300.0, "Report an agent that talks of edits but makes none for this long.")
    guard_audit_command: str = _setting(ValueType.COMMAND, "", "This command audits a run's claims, given on stdin.")
    guard_audit_timeout: float = _duration(120.0, "The audit command is killed after this long.")
    guard_off_goal_steps: int = _count(3, "The agent is reminded of the goal after this many off-goal steps in a row.")
    guard_strict_subagents: tuple[str, ...] = _names("Send these subagent types back once if their work is off goal.")
    guard_exempt_subagents: tuple[str, ...] = _setting(
        ValueType.NAMES, ("Explore", "Plan"), "The work of these subagent types is not compared with the goal."
    )

    loop_repeats: int = _count(3, "A call that gets the same result this many times is a loop; twice is only a retry.")
    loop_window: int = _count(8, "Repeats are counted among this many of the latest calls.")
    loop_wait_repeats: int = _count(20, "This replaces loop.repeats for a call that waits or polls.")
    loop_wait_window: int = _count(40, "This replaces loop.window for a call that waits or polls.")
    loop_similarity: float = _share(0.85, "Two calls are near-repeats if this share of their input words match.")
    loop_exempt_tools: tuple[str, ...] = _names("These tools may repeat freely. In a name, * matches anything.")
    cycle_rounds: int = _count(3, "A sequence of calls that occurs this many times in a row is a cycle.")
    cycle_length: int = _count(5, "A cycle's sequence has at most this many calls.")
    cycle_file_rounds: int = _count(2, "Report files that alternate between two states this often; 2 is A B A B.")
    failure_repeats: int = _count(3, "Report a check that fails the same way on this many versions of the files.")
    stagnant_inputs: int = _count(3, "Report a tool that gives the same error to this many different inputs in a row.")
    standstill_calls: int = _count(30, "This many calls with no file change and little new output are a standstill.")
    standstill_new_share: float = _share(0.2, "Calls make progress if this share of their output lines is new.")
    streak_calls: int = _count(8, "Add a note after this many calls in a row without an error.")
    streak_warning_calls: int = _count(15, "Add a warning after this many calls in a row without an error.")

    thinking_similarity: float = _share(0.8, "Lines or blocks of reasoning that are this similar count as repeats.")
    thinking_lines: int = _count(4, "This many similar lines of reasoning in a row are a thinking loop.")
    thinking_window: int = _count(100, "Repetition is measured over this many consecutive lines of reasoning.")
    thinking_repeated_share: float = _share(0.75, "Report reasoning if this share of a window's lines repeat.")
    thinking_blocks: int = _count(3, "This many similar blocks of reasoning in a row are a thinking loop.")
    thinking_block_size: int = _count(100, "A block of reasoning with fewer characters is ignored as a stock phrase.")

    claims_messages: int = _count(20, "Claims are counted in this many of the agent's latest messages.")
    claims_warning_ratio: float = _share(0.3, "Report a warning if the agent makes fewer calls per claim than this.")
    claims_error_ratio: float = _share(0.1, "Report an error if the agent makes fewer calls per claim than this.")

    proxy_upstream: str = _url("The proxy forwards requests to this URL.")
    proxy_anthropic_upstream: str = _url("This replaces proxy.upstream for Anthropic requests.")
    proxy_openai_upstream: str = _url("This replaces proxy.upstream for OpenAI requests.")
    proxy_hold: float = _duration(120.0, "A held call waits this long for approval; 0 turns holding off.")
    proxy_watched: bool = _switch(False, "Hold calls even when no dashboard or terminal is open.")
    proxy_store_wait: float = _duration(1.0, "A request or its reply waits at most this long for the store.")
    limits_proxy_request: int = _size(64 * MIB, "The proxy refuses a request larger than this.")

    alerts_urls: tuple[str, ...] = _setting(ValueType.SECRET_URLS, (), "Alerts are sent to these apprise URLs.")
    alerts_cost: float = _setting(ValueType.DOLLARS, 0.5, "A finding that costs this many dollars raises an alert.")
    alerts_retry: float = _duration(10.0, "A failed alert is first retried after this long; later waits are longer.")

    export_auto: bool = _switch(False, "Export in the background while agents work.")
    export_interval: float = _duration(10.0, "Background exports are this far apart.")
    export_endpoint: str = _url("Export to this OTLP receiver, overriding OTEL_EXPORTER_OTLP_ENDPOINT.")
    export_content: bool = _switch(False, "Also export redacted excerpts of commands, output and prompts.")
    export_backlog: int = _count(50_000, "At most this many calls wait for export; older ones are skipped.")

    goal_file: str = _setting(ValueType.PATH, "", "Read the goal from this file, not GOAL.md or REQUIREMENTS.md.")
    goal_off_distance: int = _count(75, "A step is off goal if its distance from the goal is at least this.")
    plan_file: str = _setting(ValueType.PATH, "", "Read the plan from this file, not PLAN.md, TODO.md and TASKS.md.")
    checks_commands: tuple[str, ...] = _setting(ValueType.COMMANDS, (), "These commands also count as checks.")
    session_gap: float = _duration(1800.0, "A session ends after this long without activity.")

    pivot_lines: int = _count(200, "A pivot adds and removes at least this many lines; fewer are an ordinary edit.")
    pivot_removed_lines: int = _count(50, "A pivot removes at least this many lines; with fewer, the code only grew.")
    pivot_project_share: float = _share(0.3, "A large step is a pivot if it changes this share of all lines.")
    pivot_session_share: float = _share(0.5, "A large step is a pivot if it removes this share of a session's work.")
    repeat_lines: int = _count(6, "Repeated code must have this many lines; shorter matches are idioms.")
    repeat_tokens: int = _count(50, "Repeated code must have this many tokens; shorter matches occur by chance.")
    rewrite_tokens: int = _count(12, "A rewritten function must have this many tokens; fewer cost little to retype.")
    rewrite_file_share: float = _share(0.6, "A new file is a rewrite if a deleted one had this share of its lines.")
    request_similarity: float = _share(0.6, "A request repeats an earlier one if this share of their words match.")

    limits_file_size: int = _size(10 * MIB, "Files larger than this are skipped.")
    limits_parse_size: int = _size(MIB, "Files larger than this are stored, but not analyzed.")
    limits_files: int = _count(500_000, "A project with more files than this is refused.")
    limits_first_snapshot: int = _size(5 * GIB, "A first snapshot larger than this is refused.")
    limits_lock_wait: float = _duration(60.0, "A command waits this long for another driftctl process.")
    limits_analysis_time: float = _duration(1.0, "A snapshot spends at most this long looking for findings.")
    secrets_patterns: tuple[str, ...] = _setting(ValueType.PATTERNS, (), "Never store files that match these patterns.")

    rules_off: frozenset[Kind] = _OFF_BY_DEFAULT

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("Settings are frozen. Use `with_values`.")

    def is_plan_file(self, path: str) -> bool:
        return path == self.plan_file if self.plan_file else path.lower() in ("plan.md", "todo.md", "tasks.md")

    def is_goal_file(self, path: str) -> bool:
        return path == self.goal_file if self.goal_file else path.lower() in ("goal.md", "requirements.md")

    def is_goal_or_plan(self, path: str) -> bool:
        return self.is_plan_file(path) or self.is_goal_file(path)

    def goal_files_among(self, paths: Iterable[str]) -> list[str]:
        """Return the goal files, with the one that takes precedence first."""
        return sorted(filter(self.is_goal_file, paths), key=str.lower)

    def get(self, key: str) -> Any:
        if key.startswith("rules."):
            return Kind(key.removeprefix("rules.")) not in self.rules_off
        return getattr(self, key.replace(".", "_"))

    def with_values(self, values: Mapping[str, Any]) -> "Settings":
        switches = {Kind(key.removeprefix("rules.")): on for key, on in values.items() if key.startswith("rules.")}
        off = {kind for kind in Kind if not switches.get(kind, kind not in self.rules_off)}
        plain = {key.replace(".", "_"): value for key, value in values.items() if not key.startswith("rules.")}
        return self.replace(**plain, rules_off=frozenset(off))

    @property
    def analysis_key(self) -> str:
        """A key that changes whenever the index's findings would. `rules.*` only filter findings when they are read."""
        prefixes = ("plan.", "pivot.", "repeat.", "rewrite.", "request.", "limits.parse_size")
        return repr([self.get(key) for key in SETTINGS if key.startswith(prefixes)])


def _all_settings() -> Iterator[Setting]:
    for name, entry in vars(Settings).items():
        if isinstance(entry, _SettingField):
            yield Setting(name.replace("_", ".", 1), *entry.definition)
    for kind in Kind:
        if kind is not Kind.OVER_LIMIT:
            yield Setting(f"rules.{kind}", ValueType.SWITCH, kind not in _OFF_BY_DEFAULT, f"Report {kind} findings.")
    yield Setting(f"rules.{Kind.OVER_LIMIT}", ValueType.SWITCH, True, "Enforce each run's limit or budget.")


SETTINGS: Mapping[str, Setting] = {setting.key: setting for setting in _all_settings()}
