"""The HTTP layer. It reads requests and shapes replies, and holds no rules of its own."""
