"""Turning git history, or the transcripts of past sessions, into steps in a store of their own."""
