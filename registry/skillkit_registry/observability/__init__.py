"""The logs and metrics of a running registry."""
