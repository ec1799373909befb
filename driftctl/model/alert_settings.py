"""Settings for alerts and export."""

from driftctl.model.forms import Form, personal


class AlertSettings:
    alerts_urls: tuple[str, ...] = personal(Form.SECRET_URLS, (), "Where alerts go, as apprise URLs")
    alerts_cost: float = personal(Form.DOLLARS, 0.5, "A finding that costs this many dollars raises an alert")
    alerts_retry: float = personal(Form.DURATION, 10.0, "The wait before a failed alert is tried again; it then grows")

    export_auto: bool = personal(Form.SWITCH, False, "Export in the background while agents work")
    export_interval: float = personal(Form.DURATION, 10.0, "The time between two exports in the background")
    export_endpoint: str = personal(Form.URL, "", "The OTLP receiver, in place of OTEL_EXPORTER_OTLP_ENDPOINT")
    export_content: bool = personal(Form.SWITCH, False, "Export redacted excerpts of commands, output and prompts too")
    export_backlog: int = personal(Form.COUNT, 50_000, "Calls that may wait for export; older ones are passed over")
