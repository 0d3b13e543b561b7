"""A Responses API with containers, shell and skills, over any model. See docs/gateway.md."""
