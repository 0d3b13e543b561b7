"""What an operator sees of a running registry: logs and metrics."""
