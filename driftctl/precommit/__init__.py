"""The `check` command and its git hook."""
