"""Installing driftctl's hooks in an agent client's settings."""
