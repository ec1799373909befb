"""Two versions of some files become renames, moved lines and changed functions."""
