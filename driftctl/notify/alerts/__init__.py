"""Queueing and delivering alerts."""
