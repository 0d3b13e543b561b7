from tests.client.conftest import impostor

__all__ = ["impostor"]
