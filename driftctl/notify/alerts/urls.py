"""The URLs that alerts are sent to."""

import os

from driftctl.config.settings import Settings

URLS_VARIABLE = "DRIFTCTL_ALERT_URLS"


def alert_urls(settings: Settings) -> list[str]:
    """Return the distinct URLs. The environment variable overrides the setting, even if it is empty."""
    from_environment = os.environ.get(URLS_VARIABLE)
    return list(dict.fromkeys(settings.alerts_urls if from_environment is None else from_environment.split()))
