from tests.support.gateway import gateway, shared_gateway

__all__ = ["gateway", "shared_gateway"]
