"""Find the host's programs and interpreters, for a bubblewrap container to use."""
