"""Settings from the project's file and the user's. Every hook loads them, so some imports wait for a file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from driftctl.config.settings import SETTINGS, Setting, Settings
from driftctl.config.value_types import ValueType, format_value, parse_value
from driftctl.system.atomic_write import write_atomic
from driftctl.system.errors import DriftError, UsageError
from driftctl.system.reporter import SILENT, Reporter
from driftctl.system.user_dirs import config_folder
from driftctl.text.decoding import Decoded, decode_file

PROJECT_FILE = ".driftctl.toml"
IGNORE_FILE = ".driftignore"
_LARGEST_FILE = 1 << 20
_MAX_IGNORE_FILE = 2 << 20


class Configuration(NamedTuple):
    settings: Settings
    sources: Mapping[str, Path]
    """The file that gave each setting that is not at its default."""


def user_config_file() -> Path:
    return Path(config_folder(), "config.toml")


def load_config(root: Path, reporter: Reporter = SILENT) -> Configuration:
    """A fault in the project's file only warns, so that an agent cannot stop its own snapshots by breaking it."""
    values: dict[str, Any] = {}
    sources: dict[str, Path] = {}
    for file, is_personal in ((user_config_file(), True), (root / PROJECT_FILE, False)):
        for key, value, fault in _entries(file, reporter):
            if fault and is_personal:
                raise DriftError(f"{file}: {fault}")
            if fault:
                reporter.warn(f"{file}: {fault} It is ignored.")
            elif key not in SETTINGS:
                reporter.warn(f"{file}: {_unknown(key)}")
            elif not is_personal and not SETTINGS[key].in_project:
                reporter.warn(f"{file}: {key} is ignored here. Set it with `driftctl config set`.")
            else:
                values[key], sources[key] = value, file
    return Configuration(Settings().with_values(values), sources)


def read_config_file(file: Path, reporter: Reporter) -> Decoded:
    """Read a settings or ignore file. One stray byte makes all of it read as Windows-1252, so that is reported."""
    decoded = decode_file(file.read_bytes())
    if decoded.encoding != "utf_8":
        reporter.advise(f"{file} is not UTF-8, and was read as {decoded.encoding}. Save it as UTF-8.")
    return decoded


def read_ignore_file(root: Path, reporter: Reporter = SILENT) -> list[str]:
    file = root / IGNORE_FILE
    if not file.is_file():
        return []
    if file.stat().st_size > _MAX_IGNORE_FILE:
        raise DriftError(f"{file} is larger than 2 MiB, which is too much for a list of patterns. Shorten it.")
    return read_config_file(file, reporter).text.splitlines()


def setting_named(key: str) -> Setting:
    if key not in SETTINGS:
        raise UsageError(_unknown(key))
    return SETTINGS[key]


def save_setting(key: str, text: str | None) -> Path:
    """Into the user's file, keeping its comments. None takes the setting out."""
    import tomlkit

    setting = setting_named(key)
    try:
        value = None if text is None else format_value(setting.form, _parsed(setting, text))
    except ValueError:
        raise UsageError(_wrong_form(setting, text)) from None
    file = user_config_file().resolve()
    old = decode_file(file.read_bytes() if file.exists() else b"")
    try:
        document = tomlkit.parse(old.text)
    except ValueError as error:
        raise DriftError(f"{file}: it is not valid TOML: {error}. Nothing was changed.") from None
    section, _, name = key.partition(".")
    table = document.setdefault(section, tomlkit.table())
    if not isinstance(table, dict):
        raise DriftError(f"{file}: {section} should be a table. Nothing was changed.")
    if value is None:
        table.pop(name, None)
    else:
        table[name] = value
    try:
        content = tomlkit.dumps(document).encode(old.encoding)  # If the encoding was misjudged, the old bytes survive.
    except UnicodeEncodeError:
        raise DriftError(
            f"{file} is not UTF-8, so it cannot hold this value. Save it as UTF-8, and try again."
        ) from None
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(file, content, mode=0o600 if setting.form is ValueType.SECRET_URLS and value else None)
    return file


def _entries(file: Path, reporter: Reporter) -> Iterator[tuple[str, Any, str | None]]:
    """Each key with its value, or with what is wrong."""
    if not file.is_file():
        return
    import tomllib

    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise ValueError("it is larger than 1 MiB")
        document = tomllib.loads(read_config_file(file, reporter).text)
    except (ValueError, RecursionError, OSError) as error:
        yield "", None, f"it cannot be read as TOML: {error}."
        return
    for key, value in _flattened(document):
        try:
            yield key, _parsed(SETTINGS[key], value) if key in SETTINGS else value, None
        except ValueError:
            yield key, None, _wrong_form(SETTINGS[key], value)


def _parsed(setting: Setting, value: object) -> Any:
    parsed = parse_value(setting.form, value)
    if setting.form is ValueType.PATTERNS:
        from driftctl.config.exclusions import is_pattern

        if not all(map(is_pattern, parsed)):
            raise ValueError
    return parsed


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _unknown(key: str) -> str:
    from driftctl.text.suggestions import did_you_mean

    return f"There is no setting {key}.{did_you_mean(key, SETTINGS)}"


def _wrong_form(setting: Setting, value: object) -> str:
    if setting.form in (ValueType.URL, ValueType.SECRET_URLS):  # It may hold a token.
        return f"{setting.key} must be {setting.form.value}."
    return f"{setting.key} must be {setting.form.value}, not {value!r}."
