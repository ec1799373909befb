"""The brake: limits on the length of a run, learning them, and what has come of them."""
