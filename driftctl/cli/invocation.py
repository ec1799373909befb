"""The state of one command: the global options, the terminal and the project."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftctl.config.files import Configuration, load_config
from driftctl.model.findings import Finding, FindingState, Severity
from driftctl.storage.location import Location, OpenMode, locate
from driftctl.views.terminal import Terminal

if TYPE_CHECKING:
    from driftctl.project.project import Project


class Invocation:
    def __init__(self, attempt: str | None = None, terminal: Terminal | None = None) -> None:
        self.attempt = attempt
        self.terminal = terminal or Terminal()
        self.repo: Path | None = None
        self.store: Path | None = None
        self.brake_name: str | None = None
        self.json = False
        self.exit_status = 0

    @cached_property
    def location(self) -> Location:
        return locate(self.repo, self.store)

    @cached_property
    def configuration(self) -> Configuration:
        return load_config(self.location.root, self.terminal)

    @contextmanager
    def project(self, mode: OpenMode = OpenMode.READ, *, complete: bool = True) -> Iterator["Project"]:
        """Open the project. With `complete`, first wait for any files that are being stored in the background."""
        from driftctl.project.deferred import complete_steps
        from driftctl.project.open import open_project

        with open_project(self.location, mode, self.terminal, settings=self.configuration.settings) as project:
            if complete:
                complete_steps(project)
            yield project

    def paths(self, arguments: Sequence[str]) -> list[str]:
        return [self.location.path(argument) for argument in arguments]

    def report(self, document: Callable[[], Mapping[str, Any]], text: Callable[[Terminal], None]) -> None:
        if self.json:
            self.terminal.json(document())
        else:
            text(self.terminal)

    def report_line(self, document: Mapping[str, Any], line: str) -> None:
        self.report(lambda: document, lambda terminal: terminal.line(line))

    def fail_on(self, level: str | None, findings: Sequence[Finding]) -> None:
        if level and any(it.state is FindingState.OPEN and it.severity.rank >= Severity(level).rank for it in findings):
            self.exit_status = 1
