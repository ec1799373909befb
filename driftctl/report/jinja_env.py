"""The templates' environment. Whatever a template prints is spelt out and escaped, unless it is marked as ours."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftctl.report.graph import standing
from driftctl.report.summary import branch_name, spend
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted, shortened
from driftctl.views.formatting import command_line, iso_time, local_time, money
from driftctl.views.steps import change_name

# A browser acts on more than a terminal does: these turn text round, or hide in it.
_INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u2060\ufeff]")
_CODE = re.compile("`([^`]+)`")
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}


def visible(text: str, keep: str = "") -> str:
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", printable(text, keep))


def _finalize(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """One of driftctl's messages, with what it has in backticks as code."""
    pieces = _CODE.split(visible(shortened(text, 600)))
    return Markup().join(Markup("<code>{}</code>").format(it) if n % 2 else it for n, it in enumerate(pieces))


def _runs(lines: Sequence[str]) -> list[tuple[str, Markup]]:
    """Like lines of a diff share an element, which keeps a long history light."""
    groups = groupby(lines, lambda line: _LINE_KINDS.get(line[:1], "same"))
    return [(kind, Markup.escape(visible("\n".join(group) + "\n", keep="\n\t"))) for kind, group in groups]


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("driftctl.report"),
        autoescape=True,
        finalize=_finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    filters = (branch_name, change_name, command_line, counted, iso_time, local_time, money, shortened, spend, standing)
    made.filters.update({it.__name__: it for it in filters}, runs=_runs, prose=_prose)
    return made
