"""The report as one file that needs nothing else."""

import base64
import hashlib
from importlib.resources import files

from markupsafe import Markup

from driftctl import __version__
from driftctl.report.chart import chart
from driftctl.report.data import SIGNATURE, Report
from driftctl.report.graph import fold, lay_out
from driftctl.report.jinja_env import environment
from driftctl.report.summary import summarise


def asset(name: str, package: str = "driftctl.report") -> str:
    return (files(package) / "static" / name).read_text(encoding="utf-8")


def context(report: Report) -> dict[str, object]:
    """What every template is given."""
    rows = lay_out(report.steps)
    return {
        "is_live": False,
        "report": report,
        "tree": report.tree,
        "summary": summarise(report.tree),
        "chart": chart([it.node for it in report.steps]),
        "stretches": fold(rows, report.tree.last_green),
        "side_lanes": max((row.lane for row in rows), default=0),
        "shown": {it.node.step for it in report.steps},
        "openings": {it.first_step: it for it in report.sessions},
    }


def render(report: Report) -> bytes:
    style, script = asset("report.css"), asset("report.js")
    policy = policy_for(style, script)
    ours = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy), "version": __version__}
    return (SIGNATURE + environment().get_template("page.html").render(context(report) | ours)).encode()


def policy_for(style: str, script: str) -> str:
    """Only these two may run, so text that slipped past the escaping could still neither act nor load anything."""
    return (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
