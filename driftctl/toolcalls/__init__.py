"""What an agent's tool call does, judged from its input and result. No I/O."""
