"""The records that cannot be derived from the steps, such as prompts, calls, runs and costs."""
