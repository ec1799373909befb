"""Saved or proxied histories as calls and usage, one format in each file."""
