"""Opening a project and detecting which of its files changed."""
