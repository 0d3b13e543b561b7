"""Compacts a conversation into one encrypted item. See docs/gateway.md."""
