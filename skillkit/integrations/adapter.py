"""Defines what every framework's adapter shares: its arguments and its container's lifetime."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self

from skillkit.agent.consent import Consent
from skillkit.agent.container import ContainerOptions
from skillkit.errors import ConfigError
from skillkit.integrations.background import BackgroundToolbox
from skillkit.integrations.toolbox import SkillSource, logger, open_toolbox

IMAGE_FOLLOWS = "The image is in a message after this result."


class Adapter:
    """Holds one container, which every run and every agent that is given this object shares.

    `with` and `async with` open and close it. Without them it opens at the first run, and lasts
    until `close`, or until nothing refers to this object or to an agent that has it.
    """

    def __init__(
        self,
        *skills: SkillSource,
        workspace: str | Path,
        container: ContainerOptions | None = None,
        consent: Consent | None = None,
        context_window: int | None = None,
        on_warning: Callable[[str], None] = logger.warning,
    ) -> None:
        super().__init__()
        opener = partial(
            open_toolbox,
            *skills,
            workspace=workspace,
            container=container,
            consent=consent,
            context_window=context_window,
            on_warning=on_warning,
        )
        self._toolbox = BackgroundToolbox(opener)

    def close(self) -> None:
        """Stop every command and remove the container. The workspace stays."""
        self._toolbox.close()

    def __enter__(self) -> Self:
        opening = self._toolbox.open()
        try:
            opening.result()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        opening = self._toolbox.open()
        try:
            await asyncio.wrap_future(opening)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        # The shield lets the closing go on when the caller is cancelled.
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.close))


def name_taken_error(name: str) -> ConfigError:
    """Refuse to share a name, or a skill's commands could reach a tool that has no sandbox."""
    return ConfigError(
        f"the agent already has a tool named {name!r}, and skillkit adds one",
        hint="Rename or remove the agent's own tool, and add skillkit to an agent only once.",
    )
