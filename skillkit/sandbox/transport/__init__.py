"""Talk to a container's supervisor from the host, whichever backend started it."""
