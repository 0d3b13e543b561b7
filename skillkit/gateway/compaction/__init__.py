"""A conversation, shortened into one encrypted item. See docs/gateway-compaction.md."""
