"""Choose which repository a sandbox sees, and carry its commits to the real one."""
