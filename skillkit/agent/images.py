"""The pictures that the user sends with a message."""

from pathlib import Path

from skillkit.config import user_path
from skillkit.errors import SkillkitError
from skillkit.tools.images import MAX_IMAGE_BYTES, data_url


def read_image(path: Path) -> str:
    """The image as a data URL."""
    try:
        with user_path(path).open("rb") as file:
            return data_url(file.read(MAX_IMAGE_BYTES + 1))
    except OSError as error:
        raise SkillkitError(
            f"cannot read the image {path}: {error.strerror}", hint="Check the path."
        ) from error
    except ValueError as fault:
        raise SkillkitError(
            f"{path} {fault}",
            hint="Send a copy that can be viewed, or give the file to commands with --file.",
        ) from fault
