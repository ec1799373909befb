"""How long work reports on itself without knowing about terminals."""


class Reporter:
    """Hears nothing. A view overrides what it shows."""

    def progress(self, task: str, done: int, total: int) -> None:
        pass

    def warn(self, message: str) -> None:
        pass
