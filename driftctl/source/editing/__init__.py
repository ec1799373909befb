"""Changing source code: applying patches, merging, and putting a function back."""
