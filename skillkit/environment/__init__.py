"""Find what skills need in order to run, and provide it. See docs/dependencies.md."""
