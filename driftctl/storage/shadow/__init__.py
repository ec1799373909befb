"""The shadow git repository, with one commit for each step."""
