"""Settings for the daemon and `watch`."""

from driftctl.model.forms import Form, personal


class DaemonSettings:
    daemon_idle: float = personal(Form.DURATION, 1800.0, "The daemon exits after this long without a request")
    watch_quiet: float = personal(Form.DURATION, 1.0, "How long the files must be still before `watch` records them")
