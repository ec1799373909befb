"""Rendering the dashboard: a self-contained page frame, and the HTML parts that are sent when they change."""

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
from driftctl.dashboard.project_detail import ProjectDetail, StepFilter
from driftctl.dashboard.project_summary import ProjectSummary
from driftctl.report import jinja_env
from driftctl.report.data import Report, ReportedStep
from driftctl.report.jinja_env import escape_invisible
from driftctl.report.page import asset, content_security_policy, template_context
from driftctl.storage.approvals import HeldCall
from driftctl.text.phrases import counted
from driftctl.views.formatting import command_line

_MAX_STOPS = 3


@cache
def _environment() -> Environment:
    loader = ChoiceLoader([PackageLoader("driftctl.dashboard"), PackageLoader("driftctl.report")])
    overlay = jinja_env.environment().overlay(loader=loader, auto_reload=False)
    overlay.filters = overlay.filters | {"command_line": _short_command, "from_home": _from_home}
    return overlay


def _from_home(path: Path | str) -> str:
    home = os.path.realpath(os.path.expanduser("~"))
    return f"~{str(path).removeprefix(home)}" if str(path).startswith(f"{home}/") else str(path)


def _short_command(words: Sequence[str]) -> str:
    """Format a command with `~` for the home directory, except in quotes, where a shell would not expand it."""
    line = command_line(words)
    if words[0] in ("-C", "--store") and line.startswith(start := f"driftctl {words[0]} {words[1]} "):
        return f"driftctl {words[0]} {_from_home(words[1])} {line.removeprefix(start)}"
    return line


class View(NamedTuple):
    """What a page's URL selects. Without a project, the page lists all projects."""

    project: str | None = None
    step_filter: StepFilter = StepFilter()

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> "View":
        session = query.get("session", "")[:15]
        step_filter = StepFilter(int(session) if session.isdecimal() else None, "all" in query)
        return cls(query.get("project") or None, step_filter)

    @property
    def address(self) -> str:
        data = {"project": self.project, "session": self.step_filter.session, "all": int(self.step_filter.everything)}
        query = urlencode({name: value for name, value in data.items() if value})
        return f"/?{query}" if query else "/"


@dataclass(frozen=True)
class RenderedDetail:
    """The slow part of a project's page, which is rendered once for all open pages."""

    detail: ProjectDetail
    goal: str = ""
    body: str = ""


class PageModel(NamedTuple):
    view: View
    projects: Sequence[ProjectSummary]
    """The most recently active comes first."""
    held: Sequence[tuple[ProjectSummary, HeldCall]]
    rendered: RenderedDetail | None
    error: str | None
    """Why `rendered` is missing or out of date."""


def render_detail(detail: ProjectDetail) -> RenderedDetail:
    if not detail.report:
        return RenderedDetail(detail)
    data = template_context(detail.report) | {"is_live": True}
    return RenderedDetail(detail, _render("goal", data), _render("body", data))


def render_diffs(report: Report, step: ReportedStep) -> str:
    return _render("diffs", {"report": report, "reported_step": step})


def render_parts(page: PageModel) -> dict[str, str]:
    """Return each part's HTML by the id of the element that it fills. The title is plain text."""
    current = next((it for it in page.projects if it.id == page.view.project), None)
    stops = [(project, stop) for project in page.projects for stop in project.runs.unread]
    asked = sum(stop.awaits_answer for _, stop in stops)
    counts = ((len(page.held), "call", "held"), (asked, "run", "at the limit"), (len(stops) - asked, "run", "stopped"))
    needs = ", ".join(f"{counted(count, noun)} {state}" for count, noun, state in counts if count)
    rendered = page.rendered if current else None
    data = {
        "page": page,
        "current": current,
        "stops": stops[:_MAX_STOPS],
        "more_stops": len(stops[_MAX_STOPS:]),
        "needs": needs,
        "detail": rendered and rendered.detail,
        "goal": Markup(rendered.goal if rendered else ""),
        "address": lambda project=None, **options: View(project and project.id, StepFilter(**options)).address,
    }
    title = [needs, current.name if current else "", "driftctl"]
    return {
        "title": escape_invisible(" · ".join(filter(None, title))),
        **{name: _render(name, data) for name in ("projects", "needs", "attention", "overview")},
        "body": rendered.body if rendered else "",
    }


def _render(template: str, data: Mapping[str, object]) -> str:
    return _environment().get_template(f"{template}.html").render(data).strip()


def dashboard_policy() -> str:
    """Return the page's policy. It allows `data:` images for the tab's icon, which the script draws."""
    return f"{content_security_policy(*_assets())}; connect-src 'self'; img-src data:; frame-ancestors 'none'"


def signed_out(port: int) -> str:
    return _render("signed_out", {"style": _assets()[0], "port": port})


def frame(key: str | None = None, page: PageModel | None = None) -> str:
    """Render the whole page. Without a page key and a model it is empty, and the script fills it."""
    style, script = _assets()
    parts = {name: Markup(html) for name, html in render_parts(page).items()} if page else {}
    data = {"key": key, "address": page and page.view.address, "parts": parts}
    return _render("frame", {"style": style, "script": script, "version": __version__, **data})


@cache
def _assets() -> tuple[Markup, Markup]:
    package = "driftctl.dashboard"
    style = asset("report.css") + asset("dashboard.css", package)
    return Markup(style), Markup(asset("report.js") + asset("morph.js", package) + asset("dashboard.js", package))
