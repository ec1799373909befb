"""Source code: parsing functions, and comparing two versions of a file."""
