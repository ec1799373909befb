"""Words, tokens, similarity, checklists and decoding."""
