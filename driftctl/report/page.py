"""Renders the report as one self-contained HTML file."""

import base64
import hashlib
from importlib.resources import files

from markupsafe import Markup

from driftctl import __version__
from driftctl.report.chart import build_chart
from driftctl.report.data import Report
from driftctl.report.graph import fold, lay_out, mark_name
from driftctl.report.jinja_env import environment

SIGNATURE = "<!doctype html>\n<!-- driftctl report -->\n"
"""The start of every report. It marks a file that a later report may overwrite."""


def asset(name: str, package: str = "driftctl.report") -> str:
    return (files(package) / "static" / name).read_text(encoding="utf-8")


def template_context(report: Report) -> dict[str, object]:
    """Return the variables that every template gets."""
    rows, tree = lay_out(report.steps), report.tree
    return {
        "is_live": False,
        "report": report,
        "tree": tree,
        "is_measured": any(node.distance is not None for node in tree.nodes),
        "on_goal": [node for node in tree.nodes if mark_name(node) == "on"],
        "wasted": [node for node in tree.nodes if node.off_goal or node.dead],
        "longest_branches": sorted(tree.branches, key=lambda first: -len(tree.branches[first])),
        "chart": build_chart([it.node for it in report.steps]),
        "groups": fold(rows, tree.last_green),
        "side_lanes": max((row.lane for row in rows), default=0),
        "shown": {it.node.step for it in report.steps},
    }


def render(report: Report) -> bytes:
    style, script = asset("report.css"), asset("report.js")
    policy = content_security_policy(style, script)
    page = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy), "version": __version__}
    return (SIGNATURE + environment().get_template("page.html").render(template_context(report) | page)).encode()


def content_security_policy(style: str, script: str) -> str:
    """Return a CSP that allows only this style and script, in case some text slips past the escaping."""
    return (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
