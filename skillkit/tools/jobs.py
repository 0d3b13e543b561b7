"""Keep the public path of `Starter`, which is defined in `skillkit.tools.shell.jobs`."""

from skillkit.tools.shell.jobs import Starter as Starter
