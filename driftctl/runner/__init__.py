"""Running commands on a project: `run` and `bisect`."""
