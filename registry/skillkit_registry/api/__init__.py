"""The HTTP layer: it reads requests and shapes replies, and holds no rules of its own."""
