"""Snapshots of a coding agent's work: see where it drifted, and get any file or function back."""

__version__ = "0.1.0"
