"""Alerts and OpenTelemetry export. Both are off by default, and are sent by a background process."""
