"""The pictures that the user sends with a message."""

import base64
import mimetypes
from collections.abc import Sequence
from pathlib import Path


def read_images(paths: Sequence[Path]) -> list[str]:
    """Each as a data URL."""
    return [
        f"data:{mimetypes.guess_type(path)[0]};base64,{base64.b64encode(path.read_bytes()).decode()}"
        for path in paths
    ]
