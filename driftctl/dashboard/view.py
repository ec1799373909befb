"""What a page's address selects, and the addresses of other pages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from driftctl.report.links import Links
from driftctl.report.prompt_list import PromptQuery, State
from driftctl.report.steps import StepFilter

PAGE_SIZE = 25


class View(NamedTuple):
    """Without a project, the page lists the prompts of all projects, or of the one in `only`."""

    project: str | None = None
    session: int | None = None
    prompt: int | None = None
    current_goal: bool = False
    """By default a page has all steps, so that a new goal or session does not replace what is being read."""
    text: str = ""
    state: State | None = None
    only: str | None = None
    limit: int = PAGE_SIZE

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> "View":
        def number(name: str) -> int | None:
            return int(digits) if (digits := query.get(name, "")[:15]).isdecimal() else None

        project = query.get("project") or None
        selection = (number("session"), number("prompt"), "goal" in query) if project else (None, None, False)
        state = next((it for it in State if it == query.get("state")), None)
        return cls(project, *selection, query.get("q", ""), state, query.get("in") or None, number("n") or PAGE_SIZE)

    @property
    def address(self) -> str:
        """Return the address without the list's filters, which the page's script adds."""
        data = {"project": self.project, "session": self.session, "prompt": self.prompt, "goal": int(self.current_goal)}
        query = urlencode({name: value for name, value in data.items() if value})
        return f"/?{query}" if query else "/"

    @property
    def query(self) -> PromptQuery:
        return PromptQuery(self.limit, self.session, self.prompt, self.text, self.state)

    @property
    def step_filter(self) -> StepFilter:
        return StepFilter(self.session, not self.current_goal, self.prompt)


@dataclass(frozen=True)
class PageLinks(Links):
    """A link to a step or a prompt names a page that has it. The script stays on this page if it has it too."""

    def step(self, number: int, prompt: int | None = None) -> str | None:
        return super().step(number) or (f"{self.own_address(prompt)}#step-{number}" if prompt else None)

    def prompt(self, number: int) -> str:
        return f"{self.own_address(number)}#prompt-{number}"

    def own_address(self, number: int) -> str:
        return View(self.project, prompt=number).address

    def session(self, number: int) -> str:
        return View(self.project, session=number).address
