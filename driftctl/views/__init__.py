"""Results as terminal text, JSON and SARIF."""
