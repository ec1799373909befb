"""Errors, paths, files, subprocesses and git."""
