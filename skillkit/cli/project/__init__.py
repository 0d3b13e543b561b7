"""The commands that work on a project's `skills.toml` and `skills.lock`."""
