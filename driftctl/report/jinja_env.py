"""The templates' environment. Every value is made printable and HTML-escaped, unless it is `Markup`."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftctl.model.goal import Tree
from driftctl.project.line_counts import line_totals
from driftctl.report.graph import mark_name
from driftctl.report.markdown import render_markdown
from driftctl.text.costs import full_cost, missing_price, short_cost
from driftctl.text.decoding import printable, with_lf
from driftctl.text.phrases import counted, shortened
from driftctl.views.findings import severity_counts
from driftctl.views.formatting import (
    call_text,
    check_state_text,
    command_line,
    iso_time,
    local_time,
    money,
    prompt_text,
    total_cost,
)
from driftctl.views.steps import change_name

# In a browser, these characters reverse the direction of text or are invisible.
_INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u2060\ufeff]")
_CODE = re.compile("`([^`]+)`")
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}
_Item = TypeVar("_Item")


def escape_invisible(text: str, keep: str = "") -> str:
    return _INVISIBLE.sub(lambda match: f"\\u{ord(match[0]):04x}", printable(text, keep))


def _branch_name(tree: Tree, branch: int) -> str:
    return tree.branch_names.get(branch) or f"from step {branch}"


def grouped(items: Iterable[_Item], attribute: str) -> dict[Any, list[_Item]]:
    """Unlike Jinja's `groupby`, this keeps the groups in the order of their first members."""
    groups: dict[Any, list[_Item]] = {}
    for item in items:
        groups.setdefault(attrgetter(attribute)(item), []).append(item)
    return groups


def _day(seconds: float) -> str:
    day = date.fromisoformat(local_time(seconds)[:10])
    return f"{day:%A}, {day.day} {day:%B %Y}"


def _short_path(path: str, width: int = 44) -> str:
    """Drop leading folders until the path fits. The file's name always stays whole."""
    parts = path.split("/")
    tails = (f"…/{'/'.join(parts[n:])}" if n else path for n in range(len(parts)))
    return next((it for it in tails if len(it) <= width), f"…/{parts[-1]}" if parts[1:] else path)


def _breakable(path: str) -> Markup:
    """Let a line break after each folder."""
    return Markup("/<wbr>").join(escape_invisible(path).split("/"))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:10]


def _verbatim(text: str) -> Markup:
    """Keep the line breaks, for an element whose white space is preserved."""
    return Markup.escape(escape_invisible(with_lf(text).strip(), keep="\n\t"))


def _finalize(value: object) -> object:
    return escape_invisible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """Render a driftctl message, with the parts in backticks as code."""
    pieces = _CODE.split(escape_invisible(shortened(text, 600)))
    return Markup().join(Markup("<code>{}</code>").format(it) if n % 2 else it for n, it in enumerate(pieces))


def _reply(text: str) -> Markup:
    return render_markdown(escape_invisible(with_lf(text), keep="\n\t"))


def _line_groups(lines: Sequence[str]) -> list[tuple[str, Markup]]:
    """Put consecutive diff lines of one kind in one element, which keeps a long report small."""
    groups = groupby(lines, lambda line: _LINE_KINDS.get(line[:1], "same"))
    return [(kind, Markup.escape(escape_invisible("\n".join(group) + "\n", keep="\n\t"))) for kind, group in groups]


@cache
def environment() -> Environment:
    env = Environment(
        loader=PackageLoader("driftctl.report"),
        autoescape=True,
        finalize=_finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    filters: Sequence[Callable[..., object]] = (
        *(call_text, change_name, check_state_text, command_line, counted, full_cost, grouped, iso_time, line_totals),
        *(local_time, mark_name, missing_price, money, prompt_text, severity_counts, short_cost, shortened, total_cost),
        *(_branch_name, _breakable, _day, _digest, _line_groups, _prose, _reply, _short_path, _verbatim),
    )
    env.filters.update({it.__name__.lstrip("_"): it for it in filters})
    return env
