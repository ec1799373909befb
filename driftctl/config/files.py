"""Reading and writing the settings files. Every agent hook loads this module, so slow imports are lazy."""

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
_DEFAULTS = Settings()
_MAX_SETTINGS_FILE = 1 << 20
_MAX_IGNORE_FILE = 2 << 20


class Configuration(NamedTuple):
    settings: Settings
    sources: Mapping[str, Path]
    """The file that gave each setting that is not at its default."""


def user_config_file() -> Path:
    return Path(config_folder(), "config.toml")


def load_config(root: Path, reporter: Reporter = SILENT) -> Configuration:
    """Load both files. An error in the project's only warns, so an agent cannot stop snapshots by breaking it."""
    values: dict[str, Any] = {}
    sources: dict[str, Path] = {}
    for file, is_user_file in ((user_config_file(), True), (root / PROJECT_FILE, False)):
        for key, value, error in _read_entries(file, reporter):
            if error and is_user_file:
                raise DriftError(f"{file}: {error}")
            if error:
                reporter.warn(f"{file}: {error} It is ignored.")
            elif key not in SETTINGS:
                reporter.warn(f"{file}: {_unknown_key_message(key)}")
            elif not is_user_file and not SETTINGS[key].in_project:
                reporter.warn(f"{file}: {key} is ignored here. Set it with `driftctl config set`.")
            else:
                values[key], sources[key] = value, file
    return Configuration(_DEFAULTS.with_values(values) if values else _DEFAULTS, sources)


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
        raise DriftError(f"{file} is larger than 2 MiB, the limit for an ignore file. Shorten it.")
    return read_config_file(file, reporter).text.splitlines()


def setting_named(key: str) -> Setting:
    if key not in SETTINGS:
        raise UsageError(_unknown_key_message(key))
    return SETTINGS[key]


def save_setting(key: str, text: str | None) -> Path:
    """Save a setting in the user's file, keeping its comments, and return the file. None removes the setting."""
    import tomlkit

    setting = setting_named(key)
    try:
        value = None if text is None else format_value(setting.value_type, _parse_setting(setting, text))
    except ValueError:
        raise UsageError(_bad_value_message(setting, text)) from None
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
        raise DriftError(f"{file} is not UTF-8, so it cannot hold this value. Save it as UTF-8 first.") from None
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(file, content, mode=0o600 if setting.value_type is ValueType.SECRET_URLS and value else None)
    return file


def _read_entries(file: Path, reporter: Reporter) -> Iterator[tuple[str, Any, str | None]]:
    """Yield each key with its parsed value, or with an error message."""
    if not file.is_file():
        return
    import tomllib

    try:
        if file.stat().st_size > _MAX_SETTINGS_FILE:
            raise ValueError("it is larger than 1 MiB")
        document = tomllib.loads(read_config_file(file, reporter).text)
    except (ValueError, RecursionError, OSError) as error:
        yield "", None, f"it cannot be read as TOML: {error}."
        return
    for key, value in _flatten(document):
        try:
            yield key, _parse_setting(SETTINGS[key], value) if key in SETTINGS else value, None
        except ValueError:
            yield key, None, _bad_value_message(SETTINGS[key], value)


def _parse_setting(setting: Setting, value: object) -> Any:
    parsed = parse_value(setting.value_type, value)
    if setting.value_type is ValueType.PATTERNS:
        from driftctl.config.exclusions import is_valid_pattern

        if not all(map(is_valid_pattern, parsed)):
            raise ValueError
    return parsed


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _unknown_key_message(key: str) -> str:
    from driftctl.text.suggestions import did_you_mean

    return f"There is no setting {key}.{did_you_mean(key, SETTINGS)}"


def _bad_value_message(setting: Setting, value: object) -> str:
    if setting.value_type in (ValueType.URL, ValueType.SECRET_URLS):  # It may hold a token.
        return f"{setting.key} must be {setting.value_type.value}."
    return f"{setting.key} must be {setting.value_type.value}, not {value!r}."
