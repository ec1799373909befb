"""Write the tables of docs/settings.md from the settings themselves."""

import re
from pathlib import Path

from driftctl.config.settings import SETTINGS, Setting
from driftctl.config.value_types import format_value

PAGE = Path(__file__).parents[1] / "docs/settings.md"
_TABLE = re.compile(r"(<!-- ([a-z ]+) -->\n)(?:\|.*\n)*")
"""The comment above a table names the sections whose settings it lists."""


def page() -> str:
    return _TABLE.sub(lambda match: match[1] + _table(match[2].split()), PAGE.read_text(encoding="utf-8"))


def _table(sections: list[str]) -> str:
    rows = [_row(it) for section in sections for key, it in SETTINGS.items() if key.startswith(f"{section}.")]
    return "".join(f"{row}\n" for row in ("| Key | Default | Meaning |", "|---|---|---|", *rows))


def _row(setting: Setting) -> str:
    value = format_value(setting.value_type, setting.default)
    default = ", ".join(value) if isinstance(value, list) else str(value).lower() if isinstance(value, bool) else value
    return f"| `{setting.key}`{'' if setting.in_project else ' †'} | {default} | {setting.meaning} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
