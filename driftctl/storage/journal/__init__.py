"""journal.db: what cannot be derived from the steps, such as prompts, calls and costs."""
