"""Where a page's links lead, and how its commands select their project."""

from collections.abc import Container
from dataclasses import dataclass

from driftctl.model.findings import Finding


@dataclass(frozen=True)
class Links:
    """The report links only to what it holds. The dashboard extends this with addresses of other pages."""

    store_option: tuple[str, ...]
    options: tuple[str, ...]
    """What each command starts with. In the report, that is `store_option`."""
    is_replay: bool
    steps: Container[int] = ()
    prompts: Container[int] = ()
    project: str | None = None
    """The project's id, on a page whose buttons can act on it."""

    def step(self, number: int, prompt: int | None = None) -> str | None:
        return f"#step-{number}" if number in self.steps else None

    def prompt(self, number: int) -> str | None:
        return f"#prompt-{number}" if number in self.prompts else None

    def own_address(self, number: int) -> str | None:
        """Return the address to keep or to pass on for a prompt."""
        return self.prompt(number)

    def session(self, number: int) -> str | None:
        return None

    def command(self, *words: object) -> list[str]:
        return [*self.options, *map(str, words)]

    def remedy(self, finding: Finding) -> list[str]:
        return self.command(*finding.command[len(self.store_option) :])
