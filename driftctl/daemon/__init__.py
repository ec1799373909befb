"""The daemon that keeps a project open, and the thin client that talks to it."""
