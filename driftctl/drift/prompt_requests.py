"""What the user had asked for at each step."""

from collections.abc import Iterable

from driftctl.drift.heuristics.requests import Request
from driftctl.project.project import Project
from driftctl.project.prompts import prompts_of_steps

_LOOKBACK = 30
"""How many prompts or steps are searched for the previous one of the same agent."""


class PromptRequests:
    """Reads each step's prompt once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._owners: dict[int, int | None] = {}
        self._requests: dict[int, Request | None] = {}

    def prompts(self, steps: Iterable[int]) -> list[int | None]:
        """Return the number of each step's prompt."""
        steps = list(steps)
        if unknown := set(steps) - self._owners.keys():
            self._owners |= dict.fromkeys(unknown) | prompts_of_steps(self._project, unknown)
        return [self._owners[step] for step in steps]

    def at(self, step: int) -> Request | None:
        (number,) = self.prompts([step])
        if number and number not in self._requests:
            self._requests[number] = self._read(number)
        return self._requests[number] if number else None

    def is_recent(self, path: str, request: Request) -> bool:
        """Whether the latest earlier prompt that changed anything changed this file."""
        latest = self.prompts(range(request.step, max(0, request.step - _LOOKBACK), -1))
        changes = self._project.index.steps.versions(path, before=request.step + 1)[-_LOOKBACK:]
        return next(filter(None, latest), 0) in self.prompts(it.step for it in changes)

    def _read(self, number: int) -> Request | None:
        table = self._project.journal.prompts
        if not (prompt := table.get(number)):
            return None
        previous = next((it for it in table.before(number, _LOOKBACK) if it.task == prompt.task), None)
        # After an interruption there is no reply, and "continue" takes up the previous prompt.
        return Request(number, prompt.step, prompt.text, (previous.reply or previous.text) if previous else "")
