"""Checks that Tab moves through a page in the order in which it is laid out."""

import itertools

WIDTHS = (390, 768, 1024, 1280)

# Asking which elements take the focus is far faster than pressing Tab for each of them.
# A link may be broken over lines, so both its first and its last box count.
_STOPS = """() => [...document.querySelectorAll("body *:not(.skip, [type=radio]:not(:checked))")]
    .filter(each => each.tabIndex >= 0)
    .filter(each => (each.focus({preventScroll: true}), each === document.activeElement))
    .sort((one, other) => (one.tabIndex || 1e6) - (other.tabIndex || 1e6))
    .map(each => ({
        html: each.outerHTML.slice(0, 100),
        boxes: [...each.getClientRects()].map(box => box.toJSON()),
        isCommand: each.matches(".command"),
    }))"""


def tab_faults(page):
    """Return a line for each step of Tab that goes backwards, and if it misses a command."""
    viewport, faults = page.viewport_size, []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        stops = page.evaluate(_STOPS)
        for before, after in itertools.pairwise(stops):
            if _goes_back(before["boxes"][-1], after["boxes"][0]):
                faults.append(f"Tab goes back from {before['html']} to {after['html']} at {width}")
        if sum(stop["isCommand"] for stop in stops) != page.locator(".command:visible").count():
            faults.append(f"Tab misses a command at {width}")
    page.set_viewport_size(viewport)
    return faults


def _goes_back(before, after):
    """Return whether a step goes left along a line, or up other than to the next column."""
    if after["bottom"] <= before["top"]:
        return after["left"] < before["right"]
    return after["top"] < before["bottom"] - 2 and after["right"] <= before["left"]
