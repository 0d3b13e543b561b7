"""Checks the page that a browser shows with axe-core.

page.goto("/ui/tokens")
assert violations(page) == []
"""

import functools
import itertools

from tests.support import npm

PACKAGE = "axe-core@4.14.1"
TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}

_RUN = "tags => axe.run({runOnly: tags, resultTypes: ['violations']}).then(all => all.violations)"


def violations(page):
    """Return a line for each broken rule and element, in light and dark, on desktop and phone."""
    # The debugging protocol runs this, so the page keeps the policy that forbids scripts.
    page.evaluate(_source())
    viewport, found = page.viewport_size, {}
    for size, scheme in itertools.product([DESKTOP, PHONE], ["light", "dark"]):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        for rule in page.evaluate(_RUN, TAGS):
            for node in rule["nodes"]:
                fault = f"{rule['id']}: {node['html'][:200]}"
                why = " ".join(node["failureSummary"].split())
                found.setdefault(fault, f"{fault} ({scheme}, {size['width']} px) {why}")
    page.set_viewport_size(viewport)
    page.emulate_media(color_scheme="light")
    return list(found.values())


@functools.cache
def _source():
    return (npm.installed(PACKAGE) / "node_modules/axe-core/axe.min.js").read_text()
