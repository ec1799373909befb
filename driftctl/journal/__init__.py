"""SQLite: the event log and the disposable index."""
