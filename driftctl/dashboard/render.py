"""The report's environment, with the dashboard's templates and words added.

What one page shows at one moment, as pieces of HTML that are sent when they change.

The frame that the parts go into. It needs nothing else, not even from its own server.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup

from driftctl import __version__
from driftctl.dashboard.project_detail import Choice, Detail
from driftctl.dashboard.project_summary import ProjectSummary
from driftctl.report import jinja_env
from driftctl.report.data import Report, ReportedStep
from driftctl.report.jinja_env import visible
from driftctl.report.page import asset, context, policy_for
from driftctl.storage.approvals import HeldCall
from driftctl.text.phrases import counted
from driftctl.views.formatting import command_line


@cache
def environment() -> Environment:
    loader = ChoiceLoader([PackageLoader("driftctl.dashboard"), PackageLoader("driftctl.report")])
    made = jinja_env.environment().overlay(loader=loader, auto_reload=False)
    made.filters = made.filters | {"command_line": _short_command, "from_home": _from_home}
    return made


def _from_home(path: Path | str) -> str:
    home = os.path.realpath(os.path.expanduser("~"))
    return f"~{str(path).removeprefix(home)}" if str(path).startswith(f"{home}/") else str(path)


def _short_command(words: Sequence[str]) -> str:
    """A folder that needs quotes stays whole, because a shell does not expand a tilde inside them."""
    line = command_line(words)
    if words[0] in ("-C", "--store") and line.startswith(start := f"driftctl {words[0]} {words[1]} "):
        return f"driftctl {words[0]} {_from_home(words[1])} {line.removeprefix(start)}"
    return line


_MOST_STOPS = 3


class View(NamedTuple):
    """What a page's address asks for. With no project, all of them."""

    project: str | None = None
    choice: Choice = Choice()

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> "View":
        session = query.get("session", "")[:15]
        return cls(query.get("project") or None, Choice(int(session) if session.isdecimal() else None, "all" in query))

    @property
    def address(self) -> str:
        facts = {"project": self.project, "session": self.choice.session, "all": int(self.choice.everything)}
        query = urlencode({name: value for name, value in facts.items() if value})
        return f"/?{query}" if query else "/"


@dataclass(frozen=True)
class Drawn:
    """The part of a project's page that takes time, and so is drawn once for all who look."""

    detail: Detail
    goal: str = ""
    body: str = ""


class PageModel(NamedTuple):
    view: View
    projects: Sequence[ProjectSummary]
    """The latest to be active comes first."""
    held: Sequence[tuple[ProjectSummary, HeldCall]]
    drawn: Drawn | None
    problem: str | None
    """Why `drawn` is missing or out of date."""


def draw(detail: Detail) -> Drawn:
    if not detail.report:
        return Drawn(detail)
    facts = context(detail.report) | {"is_live": True}
    return Drawn(detail, _render("goal", facts), _render("body", facts))


def draw_diffs(report: Report, step: ReportedStep) -> str:
    return _render("diffs", {"report": report, "it": step})


def parts(scene: PageModel) -> dict[str, str]:
    """By the id of the element that each fills. The title is text."""
    current = next((it for it in scene.projects if it.id == scene.view.project), None)
    stops = [(project, task) for project in scene.projects for task in project.tasks.news]
    asked = sum(task.was_asked for _, task in stops)
    counts = ((len(scene.held), "call", "held"), (asked, "run", "at the limit"), (len(stops) - asked, "run", "stopped"))
    needs = ", ".join(f"{counted(count, noun)} {state}" for count, noun, state in counts if count)
    drawn = scene.drawn if current else None
    facts = {
        "scene": scene,
        "current": current,
        "stops": stops[:_MOST_STOPS],
        "more_stops": len(stops[_MOST_STOPS:]),
        "needs": needs,
        "detail": drawn and drawn.detail,
        "goal": Markup(drawn.goal if drawn else ""),
        "address": lambda project=None, **choice: View(project and project.id, Choice(**choice)).address,
    }
    title = [needs, current.name if current else "", "driftctl"]
    return {
        "title": visible(" · ".join(filter(None, title))),
        **{name: _render(name, facts) for name in ("projects", "needs", "attention", "overview")},
        "body": drawn.body if drawn else "",
    }


def _render(template: str, facts: Mapping[str, object]) -> str:
    return environment().get_template(f"{template}.html").render(facts).strip()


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
    own = "driftctl.dashboard"
    style = asset("report.css") + asset("dashboard.css", own)
    return Markup(style), Markup(asset("report.js") + asset("morph.js", own) + asset("dashboard.js", own))
