"""The model proxy. One process only moves bytes. A second reads and records them, so that it delays no stream."""
