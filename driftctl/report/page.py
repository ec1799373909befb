"""Renders the report as one self-contained HTML file."""

import base64
import hashlib
from importlib.resources import files

from markupsafe import Markup

from driftctl import __version__
from driftctl.report.chart import build_chart
from driftctl.report.data import Report
from driftctl.report.graph import fold, lay_out, mark_name
from driftctl.report.jinja_env import environment, grouped
from driftctl.report.steps import Timeline
from driftctl.views.formatting import total_cost

SIGNATURE = "<!doctype html>\n<!-- driftctl report -->\n"
"""The start of every report. It marks a file that a later report may overwrite."""


def asset(name: str, package: str = "driftctl.report") -> str:
    return (files(package) / "static" / name).read_text(encoding="utf-8")


def timeline_context(timeline: Timeline) -> dict[str, object]:
    """Return the variables of `timeline.html`, apart from `links`."""
    rows, tree = lay_out(timeline.steps), timeline.tree
    return {
        "timeline": timeline,
        "tree": tree,
        "is_measured": any(node.distance is not None for node in tree.nodes),
        "on_goal": [node for node in tree.nodes if mark_name(node) == "on"],
        "branch_costs": {
            first: total_cost(nodes) for first, nodes in grouped(tree.nodes, "branch").items() if first is not None
        },
        "chart": build_chart([it.node for it in timeline.steps]),
        "groups": fold(rows, tree.last_green),
        "side_lanes": max((row.lane for row in rows), default=0),
    }


def render(report: Report) -> bytes:
    style, script = asset("report.css"), "".join(map(asset, ("place.js", "report.js", "filter.js")))
    policy = content_security_policy(style, script)
    page = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy), "version": __version__}
    data = timeline_context(report.timeline) | page | {"report": report, "links": report.links}
    return (SIGNATURE + environment().get_template("page.html").render(data)).encode()


def content_security_policy(style: str, script: str) -> str:
    """Return a CSP that allows only this style and script, in case some text slips past the escaping."""
    return (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
