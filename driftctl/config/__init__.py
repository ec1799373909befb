"""Settings and ignore patterns."""
