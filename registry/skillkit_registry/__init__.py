"""The skill registry server."""
