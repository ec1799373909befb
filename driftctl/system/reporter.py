"""How long-running work reports progress and warnings without knowing about terminals."""


class Reporter:
    """Discards everything. A subclass overrides what it shows."""

    def progress(self, task: str, done: int, total: int) -> None:
        pass

    def end_progress(self) -> None:
        pass

    def warn(self, message: str) -> None:
        """Report something that went wrong. A hook writes it to the error log."""

    def advise(self, message: str) -> None:
        """Report something that the user should fix, though the work goes on. A hook discards it."""
        self.warn(message)


class WarningCollector(Reporter):
    def __init__(self) -> None:
        self.messages: list[str] = []

    def warn(self, message: str) -> None:
        self.messages.append(message)


SILENT = Reporter()
