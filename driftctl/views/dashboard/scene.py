"""What one page shows at one moment, as pieces of HTML that are sent when they change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from markupsafe import Markup

from driftctl.text.words import counted
from driftctl.views.dashboard.markup import environment
from driftctl.views.report.markup import visible
from driftctl.views.report.page import context
from driftctl.workflows.dashboard.details import Choice, Detail
from driftctl.workflows.dashboard.glances import Glance
from driftctl.workflows.holds import HeldCall
from driftctl.workflows.report import Report, ReportedStep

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


class Scene(NamedTuple):
    view: View
    projects: Sequence[Glance]
    """The latest to be active comes first."""
    held: Sequence[tuple[Glance, HeldCall]]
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


def parts(scene: Scene) -> dict[str, str]:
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
