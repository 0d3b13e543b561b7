"""`POST /v1/responses`: one turn of the agent loop. See docs/gateway.md."""
