"""Settings for alerts and export."""


class AlertSettings:
    pass
