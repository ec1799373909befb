"""Where alerts go."""

import os

from driftctl.config.settings import Settings

URLS_VARIABLE = "DRIFTCTL_ALERT_URLS"


def alert_urls(settings: Settings) -> list[str]:
    """The variable comes first, even if it is empty."""
    given = os.environ.get(URLS_VARIABLE)
    return list(dict.fromkeys(settings.alerts_urls if given is None else given.split()))
