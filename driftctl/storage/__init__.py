"""The files in a store."""
