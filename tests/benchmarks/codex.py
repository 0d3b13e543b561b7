"""The Codex CLI as a peer, set up to talk only to a given endpoint."""

import os
from pathlib import Path

from tests.benchmarks.harness import peer_npm

PACKAGE = "@openai/codex@0.177.3"
CONFIG = """
model = "scripted"
model_provider = "meter"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
features = {{ plugins = false, apps = false, remote_plugin = false, daemon_auto_start = false }}
model_providers.meter = {{ name = "meter", base_url = "{url}", wire_api = "responses" }}
"""


def install(folder):
    """The native program, since its Node wrapper would add to every start."""
    return next(peer_npm(folder, PACKAGE).parent.glob("codex-*/vendor/*/bin/codex"))


def environment(home, url):
    """Codex refuses a `home` inside the temporary folder."""
    Path(home, "config.toml").write_text(CONFIG.format(url=url))
    private = {"DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    return {"PATH": os.environ["PATH"], "HOME": str(home), "CODEX_HOME": str(home), **private}
