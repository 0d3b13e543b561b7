"""A visitor to the registry's pages over plain HTTP."""

import html
import re

import httpx


class Visitor(httpx.Client):
    def csrf(self):
        page = self.get("/ui/sign-in?next=/ui/tokens", follow_redirects=True)
        return re.search(r'name="csrf" value="(\w+)"', page.text)[1]

    def submit(self, path, **fields):
        return self.post(path, data={"csrf": self.csrf(), **fields})

    def read(self, path, status=200):
        """The words of a page."""
        reply = self.get(path)
        assert reply.status_code == status, reply.text
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", reply.text)).split())

    @property
    def signed_in(self):
        return self.get("/ui/tokens").status_code == 200
