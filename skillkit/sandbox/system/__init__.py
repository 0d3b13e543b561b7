"""Provide what the host's programs need from /etc, /var and /opt, without the secrets there."""
