"""The brake: limits on the length of a run, and their calibration."""
