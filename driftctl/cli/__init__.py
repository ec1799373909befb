"""The click commands, one file each, loaded on demand."""
