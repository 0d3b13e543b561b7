"""Releasing skills: checking them, finding what changed, and uploading it with its origin."""
