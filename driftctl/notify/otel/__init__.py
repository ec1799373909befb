"""Exporting spans and metrics over OTLP."""
