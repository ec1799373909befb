"""The click commands, loaded on demand. click drops the `_command` suffix from a function's name."""
