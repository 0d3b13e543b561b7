"""What the host's programs need from /etc, /var and /opt, without the secrets kept there."""
