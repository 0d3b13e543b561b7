"""Records what this version adds to each list. It refuses to drop or change anything."""

import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

from fastapi.routing import iter_route_contexts

from skillkit.gateway.app import create_app
from tests.compatibility.surface import commands, defaults, outputs, python, routes, settings, terms
from tests.support.registry import running_registry


def gateway_routes() -> terms.Surface:
    """Only the routes: their fields are OpenAI's, and tests/gateway checks them with its SDK."""
    unused = MagicMock()  # No request is made.
    served = iter_route_contexts(create_app(unused, unused, unused).routes)
    return {routes.name(method, route.path): set() for route in served for method in route.methods}


def main() -> None:
    quiet = {"SKILLKIT_LOG_LEVEL": "error"}
    with tempfile.TemporaryDirectory() as folder, running_registry(folder, env=quiet) as registry:
        surfaces = {
            "python": python.current(),
            "adapters": python.adapters(),
            "commands": commands.current(),
            "registry": routes.of_registry(registry.url, registry.token),
            "gateway": gateway_routes(),
            "defaults": defaults.current(),
            "settings": settings.current(),
        }
    with tempfile.TemporaryDirectory() as folder:
        surfaces["outputs"] = outputs.current(Path(folder))
    released = {name: terms.read(name, with_this_version=False) for name in surfaces}
    if broken := [
        line for name, now in surfaces.items() for line in terms.breaks(released[name], now)
    ]:
        sys.exit("\n".join(["Nothing was written. These would break programs:", *broken]))
    for name, surface in surfaces.items():
        terms.write(name, surface)


if __name__ == "__main__":
    main()
