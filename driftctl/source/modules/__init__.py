"""Resolves the imports of Python, JavaScript, TypeScript and Go, to find the references that a change breaks."""
