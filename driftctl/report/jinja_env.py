"""The templates' environment. Every value is made printable and HTML-escaped, unless it is `Markup`."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from driftctl.model.findings import Finding
from driftctl.model.goal import Tree
from driftctl.report.graph import mark_name
from driftctl.text.costs import missing_price, short_cost
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted, shortened
from driftctl.views.formatting import command_line, iso_time, local_time, money, total_cost
from driftctl.views.steps import change_name

# In a browser, these characters reverse the direction of text or are invisible.
_INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u2060\ufeff]")
_CODE = re.compile("`([^`]+)`")
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}


def escape_invisible(text: str, keep: str = "") -> str:
    return _INVISIBLE.sub(lambda match: f"\\u{ord(match[0]):04x}", printable(text, keep))


def _branch_name(tree: Tree, branch: int) -> str:
    return tree.branch_names.get(branch) or f"from step {branch}"


def _by_prompt(findings: Sequence[Finding]) -> dict[int | None, list[Finding]]:
    """Group the findings. The groups keep the order of their first members."""
    groups: dict[int | None, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.prompt, []).append(finding)
    return groups


def _finalize(value: object) -> object:
    return escape_invisible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """Render a driftctl message, with the parts in backticks as code."""
    pieces = _CODE.split(escape_invisible(shortened(text, 600)))
    return Markup().join(Markup("<code>{}</code>").format(it) if n % 2 else it for n, it in enumerate(pieces))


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
    functions = (change_name, command_line, counted, iso_time, local_time, mark_name, money, shortened, total_cost)
    env.filters.update({it.__name__: it for it in functions})
    env.filters.update(missing_price=missing_price, short_cost=short_cost, by_prompt=_by_prompt)
    env.filters.update(branch_name=_branch_name, line_groups=_line_groups, prose=_prose)
    return env
