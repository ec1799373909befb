"""Rules about tool calls, messages and reasoning. No I/O."""
