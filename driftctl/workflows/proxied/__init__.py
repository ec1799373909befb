"""The guard at work on an agent with no hooks: a request and its reply stand for the moments that hooks report."""
