"""Parsing the requests and responses of the model vendors' APIs."""
