"""Rendering the dashboard: a self-contained page frame, and the HTML parts that are sent when they change."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup

from driftctl import __version__
from driftctl.dashboard.project_detail import Loaded
from driftctl.dashboard.project_summary import ProjectSummary
from driftctl.dashboard.view import View
from driftctl.report import jinja_env
from driftctl.report.jinja_env import escape_invisible
from driftctl.report.page import asset, content_security_policy, timeline_context
from driftctl.report.prompt_list import PromptPage
from driftctl.report.prompt_story import PromptStory
from driftctl.report.steps import ReportedStep, Timeline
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


@dataclass(frozen=True)
class RenderedSteps:
    """The slow part of a project's page, which is rendered once for all open pages."""

    timeline: Timeline
    html: str


class PromptSource(NamedTuple):
    """One project's share of the list of prompts."""

    project: ProjectSummary
    loaded: Loaded[PromptPage] | None
    error: str | None
    """Why `loaded` is missing or out of date."""


class PageModel(NamedTuple):
    view: View
    projects: Sequence[ProjectSummary]
    """The most recently active comes first."""
    held: Sequence[tuple[ProjectSummary, HeldCall]]
    sources: Sequence[PromptSource]
    steps: Loaded[RenderedSteps] | None
    error: str | None
    """Why `steps` is missing or out of date."""


def render_steps(project: ProjectSummary, view: View, timeline: Timeline) -> RenderedSteps:
    links = replace(project.links, steps=timeline.step_numbers)
    data = timeline_context(timeline) | {"links": links, "view": view, "View": View}
    return RenderedSteps(timeline, _render("steps", data))


def render_diffs(project: ProjectSummary, step: ReportedStep) -> str:
    return _render("diffs", {"links": project.links, "reported_step": step})


def render_story(project: ProjectSummary, story: PromptStory) -> str:
    return _render("story", {"links": project.links, "it": story})


def render_parts(page: PageModel) -> dict[str, str]:
    """Return each part's HTML by the id of the element that it fills. The title is plain text."""
    view = page.view
    current = next((it for it in page.projects if it.id == view.project), None)
    stops = [(project, stop) for project in page.projects for stop in project.runs.unread]
    asked = sum(stop.awaits_answer for _, stop in stops)
    counts = ((len(page.held), "call", "held"), (asked, "run", "at the limit"), (len(stops) - asked, "run", "stopped"))
    needs = ", ".join(f"{counted(count, noun)} {state}" for count, noun, state in counts if count)
    lists = [(it.project, it.loaded.value) for it in page.sources if it.loaded and it.loaded.value]
    rows = [(project, listed) for project, found in lists for listed in reversed(found.prompts)]
    if not current:
        rows.sort(key=lambda it: -it[1].prompt.time)
    data = {
        "page": page,
        "current": current,
        "stops": stops[:_MAX_STOPS],
        "more_stops": len(stops[_MAX_STOPS:]),
        "needs": needs,
        "rows": rows[: view.limit],
        "is_loading": sum(it.query == view.query for _, it in lists) < sum(not it.error for it in page.sources),
        "has_earlier": len(rows) > view.limit or any(found.has_earlier for _, found in lists),
        "View": View,
    }
    title = [needs, view.prompt and f"prompt {view.prompt}", current.label if current else "", "driftctl"]
    rendered = page.steps.value if page.steps and current else None
    return {
        "title": escape_invisible(" · ".join(str(it) for it in title if it)),
        **{name: _render(name, data) for name in ("projects", "needs", "attention", "overview", "list")},
        "body": rendered.html if rendered else _render("body", data),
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
    script = asset("place.js") + asset("report.js") + asset("morph.js", package) + asset("dashboard.js", package)
    return Markup(style), Markup(script)
