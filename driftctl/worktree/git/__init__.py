"""Reading the user's own git repository."""
