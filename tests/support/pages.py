"""Reading the dashboard's pages and sending its forms, without a browser."""

import re
from html.parser import HTMLParser

from tests.support.server import ADMIN_TOKEN
from tests.support.tasks import Task


class Html(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.blocks, self._pieces = [], [], []
        self.feed(source)
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag != "style":
            self._pieces.append(data)
        if self.lasttag == "pre" and data.strip():
            self.blocks.append(data)

    def values(self, tag, attribute):
        return [found[attribute] for name, found in self.tags if name == tag and attribute in found]

    def link(self, part):
        return next((href for href in self.values("a", "href") if part in href), None)

    @property
    def hidden(self):
        inputs = (found for tag, found in self.tags if tag == "input")
        return {each["name"]: each["value"] for each in inputs if each.get("type") == "hidden"}


def badges(response):
    """The text of each badge on a page, in order."""
    return re.findall(r'<span class="badge \w+"><svg.*?</svg>([^<]*)', response.text)


def shown(response, status=200):
    assert response.status_code == status, response.text
    assert response.headers["content-type"].startswith("text/html")
    return Html(response.text)


def send(client, address, **fields):
    """Opens the page at this address, and sends its form."""
    return client.post(address, data=shown(client.get(address)).hidden | fields)


def sign_in(client, token=ADMIN_TOKEN):
    response = send(client, "/sign-in", token=token)
    assert response.status_code == 303, response.text
    return response


def play(api, comparison):
    """Submits the body of a comparison as the first round of a new task."""
    body = dict(comparison)
    return Task(api, **body.pop("policy")).play(body)
