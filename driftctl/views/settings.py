"""Shows settings with their values, sources and descriptions."""

import json

from driftctl.config.files import Configuration
from driftctl.config.settings import SETTINGS, Setting
from driftctl.config.value_types import ValueType, format_value, mask_url
from driftctl.views.json import Document
from driftctl.views.terminal import Terminal


def setting_document(configuration: Configuration, setting: Setting) -> Document:
    value = format_value(setting.value_type, configuration.settings.get(setting.key))
    return {
        "key": setting.key,
        "value": list(map(mask_url, value)) if setting.value_type is ValueType.SECRET_URLS else value,
        "default": format_value(setting.value_type, setting.default),
        "source": str(configuration.sources.get(setting.key, "default")),
        "meaning": setting.meaning,
    }


def value_text(document: Document) -> str:
    value = document["value"]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def show_settings(terminal: Terminal, configuration: Configuration) -> None:
    for setting in SETTINGS.values():
        document = setting_document(configuration, setting)
        value = value_text(document) or "not set"
        terminal.line((setting.key, "bold"), f" = {value}  ", (f"({document['source']})", "dim"))
        terminal.line("    ", setting.meaning)
