"""The live page of every project. It needs the `serve` extra."""
