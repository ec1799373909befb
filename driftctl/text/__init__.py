"""Text: decoding, words, tokens, similarity and redaction."""
