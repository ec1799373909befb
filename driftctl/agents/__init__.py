"""One adapter for each agent client: payload to call, verdict to reply, and its installer."""
