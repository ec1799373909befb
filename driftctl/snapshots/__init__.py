"""The project's files, the project's git, and the shadow repository."""
