"""The pages that only a registry with single sign-on has, which the route table leaves out."""

import pytest

from tests.support.browser import press
from tests.support.page_checks import page_faults

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("backend", ["sqlite"], indirect=True)]


def test_the_pages_of_signing_on(company, browser):
    person = company.browser("writer", groups=["operators"])
    address = person.start_login("verifier")
    person.open(address)
    with browser.new_context(base_url=company.url) as context:
        page, faults = context.new_page(), []
        for path in ("/ui/sign-in", "/ui/sso/callback?error=access_denied"):
            page.goto(path)
            faults += page_faults(page)

        session = person.http.cookies["skillkit"]
        context.add_cookies([{"name": "skillkit", "value": session, "url": company.url}])
        for path in ("/ui/users/writer", "/ui/login", "/ui/login?code=BBBB-BBBB", address):
            page.goto(path)
            faults += page_faults(page)
        press(page, "Approve")
        faults += page_faults(page)

    assert faults == []
