"""Maintaining a store: status, gc, purge, verify and repair."""
