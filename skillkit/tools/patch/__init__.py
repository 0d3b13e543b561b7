"""Define the `apply_patch` tool. The host parses and matches; the sandbox reads and writes."""
