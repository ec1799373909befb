"""What every command is given: the options that work everywhere, the terminal, and the project."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftctl.model.errors import DamagedDatabase, DriftError
from driftctl.model.finding import Finding, Severity, Standing
from driftctl.views.terminal import Terminal
from driftctl.workflows import configuration
from driftctl.workflows.location import Location, locate, refuse_wide_root

if TYPE_CHECKING:
    from driftctl.workflows.project import Project


class Healed(DriftError):
    """A damaged database was started afresh before the command had changed anything, so it can be run again."""


class Invocation:
    def __init__(self) -> None:
        self.terminal = Terminal()
        self.repo: Path | None = None
        self.store: Path | None = None
        self.json = False
        self.exit_status = 0

    @cached_property
    def location(self) -> Location:
        return locate(self.repo, self.store)

    @cached_property
    def configuration(self) -> configuration.Configuration:
        return configuration.load(self.location.root, self.terminal)

    @contextmanager
    def project(self, *, create: bool = False, writes: bool = False) -> Iterator["Project"]:
        """`writes` is for commands that record steps, which a replay cannot take. `create` also makes a store."""
        from driftctl.workflows.project import Project, prepare_store

        is_new = create and not self.location.has_store
        if create or (writes and self.location.has_store):
            refuse_wide_root(self.location.root)
            prepare_store(self.location, self.configuration.settings)
        with closing(Project(self.location, self.configuration.settings, self.terminal)) as project:
            try:
                yield project
            except DamagedDatabase as damage:
                project.heal(damage)
                if project.has_recorded:
                    raise DriftError(f"{damage} It was started afresh, and the step is recorded.") from damage
                raise Healed(str(damage)) from damage
            except (DriftError, OSError, KeyboardInterrupt):
                if is_new:
                    project.disown_if_unused()
                raise

    def paths(self, arguments: Sequence[str]) -> list[str]:
        return [self.location.path(argument) for argument in arguments]

    def report(self, document: Callable[[], Mapping[str, Any]], text: Callable[[Terminal], None]) -> None:
        if self.json:
            self.terminal.json(document())
        else:
            text(self.terminal)

    def fail_on(self, level: str | None, findings: Sequence[Finding]) -> None:
        if level and any(it.state is Standing.OPEN and it.severity.rank >= Severity(level).rank for it in findings):
            self.exit_status = 1
