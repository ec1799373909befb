"""Scanning, watching and writing the user's files."""
