"""What every page of the registry must meet, whatever it is about."""

import re

from tests.support.accessibility import violations
from tests.support.tab_order import tab_faults

_COMMAND = re.compile(r"skillkit \w")


def page_faults(page):
    """Return all that is wrong with the page, after unfolding whatever is folded."""
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    faults = violations(page) + tab_faults(page)
    origin = page.evaluate("location.origin")
    for text in page.locator("code:not(.prose *)").all_text_contents():
        if _COMMAND.match(text):
            faults.append(f"{text!r} is in no field, so a keyboard cannot copy it")
    for text in page.locator(".command").all_text_contents():
        if _COMMAND.match(text) and origin not in text:
            faults.append(f"{text!r} names no registry")
    return faults
