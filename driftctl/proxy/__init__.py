"""The model proxy. This process only forwards bytes, so that recording never delays a stream."""
