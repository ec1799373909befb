"""The proxy's second process, which parses and records the traffic."""
