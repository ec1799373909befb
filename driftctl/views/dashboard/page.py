"""The frame that the parts go into. It needs nothing else, not even from its own server."""

from collections.abc import Mapping
from functools import cache

from markupsafe import Markup

from driftctl import __version__
from driftctl.views.dashboard.markup import environment
from driftctl.views.dashboard.scene import View
from driftctl.views.report.page import asset, policy_for


def policy() -> str:
    """The only image is the tab's icon, which the script draws."""
    return f"{policy_for(*_assets())}; connect-src 'self'; img-src data:; frame-ancestors 'none'"


def empty() -> str:
    return _frame()


def signed_in(key: str, view: View, parts: Mapping[str, str]) -> str:
    return _frame(key=key, address=view.address, parts={name: Markup(html) for name, html in parts.items()})


def signed_out(port: int) -> str:
    return environment().get_template("signed_out.html").render(style=_assets()[0], port=port)


def _frame(**facts: object) -> str:
    style, script = _assets()
    ours: dict[str, object] = {"style": style, "script": script, "version": __version__, "key": None, "parts": {}}
    return environment().get_template("frame.html").render(ours | facts)


@cache
def _assets() -> tuple[Markup, Markup]:
    own = "driftctl.views.dashboard"
    style = asset("report.css") + asset("dashboard.css", own)
    return Markup(style), Markup(asset("report.js") + asset("morph.js", own) + asset("dashboard.js", own))
