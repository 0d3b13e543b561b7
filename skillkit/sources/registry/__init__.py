"""Skills that are published in a skillkit registry."""
