"""Adapters between each agent client's hooks and the guard."""
