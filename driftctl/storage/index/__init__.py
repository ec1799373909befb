"""index.db: derived data that can be rebuilt from the steps."""
