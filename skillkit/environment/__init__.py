"""What skills need in order to run, and providing it. See docs/dependencies.md."""
