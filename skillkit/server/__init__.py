"""The HTTP plumbing that the registry and the gateway share."""
