"""The live web page for all projects. It needs the `serve` extra."""
