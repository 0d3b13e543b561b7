"""The rules that a skill must follow, and the report of those that it breaks."""
