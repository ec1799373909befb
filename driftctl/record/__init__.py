"""Recording steps: snapshot, watch and replay."""
