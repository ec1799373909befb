"""The guard: it takes an event from an agent and returns a verdict."""
