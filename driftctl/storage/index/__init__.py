"""The index: derived data that can be rebuilt from the steps."""
