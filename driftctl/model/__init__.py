"""Records, the History protocol, settings and errors."""
