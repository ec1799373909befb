"""Reading agents' transcripts, one format in each file, and pricing their tokens."""
