import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import CHROMIUM, OFFLINE, PATIENCE_MS
from tests.support.tasks import Task


@pytest.fixture
def admin(sqlite_server):
    with sqlite_server.client() as client:
        yield client


@pytest.fixture
def own_task(admin):
    """A task on SQLite alone, for what does not depend on the database."""
    return Task(admin)


@pytest.fixture
def guest(sqlite_server):
    """A client with no token, which keeps cookies as a browser does."""
    with sqlite_server.client(None) as client:
        yield client


@pytest.fixture(scope="module")
def tab(sqlite_server):
    """The one page that the tests share, and what has gone wrong in it."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page, faults = browser.new_page(base_url=sqlite_server.url), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        own = (sqlite_server.url, "file:")
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        yield page, faults


@pytest.fixture
def page(tab):
    """Fails its test on a script error, a breach of the security policy or an outside request."""
    page, faults = tab
    faults.clear()
    page.context.clear_cookies()
    yield page
    assert faults == []
