"""Source code heuristics that the detectors share. No I/O."""
