"""The pictures that the user sends with a message."""

from pathlib import Path

from skillkit.config import user_path
from skillkit.errors import SkillkitError
from skillkit.model.items import Item
from skillkit.tools.scaling import MAX_FILE_BYTES, image_content

_HOW_TO_GO_ON = "Say so, and ask the user for it if you need it."


def attach_image(path: Path) -> list[Item]:
    """Return the content parts that show the image in a message. Scaling a large one blocks."""
    try:
        with user_path(path).open("rb") as file:
            return image_content(file.read(MAX_FILE_BYTES + 1), how_to_go_on=_HOW_TO_GO_ON)
    except OSError as error:
        raise SkillkitError(
            f"cannot read the image {path}: {error.strerror}", hint="Check the path."
        ) from error
    except ValueError as fault:
        raise SkillkitError(
            f"{path} {fault}",
            hint="Send a copy that can be viewed, or give the file to commands with --file.",
        ) from fault
