"""Desks on the real broker. `sign_in` has one in this process and no replica; `site` has both."""

import re
import secrets
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urljoin

import pytest

from stream_topcat.desk.service import Desk
from stream_topcat.desk.web.app import create_app
from stream_topcat.stream.kafka.publisher import Publisher
from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support import changed, wait_until
from tests.support.desk import Editors, Site, open_browser

ORIGIN = {"Origin": "http://localhost"}


class Editor:
    """Signed in, and calling what the pages' scripts call."""

    def __init__(self, app, name):
        self.client, self.desk = app.test_client(), app.extensions["desk"]
        form = {"name": name, "token": self.desk.access.sign_ins.token}
        self.client.post("/sign-in", data=form, headers=ORIGIN)

    def call(self, name, status=200, **body):
        response = self.client.post(f"/api/{name}", json={"id": secrets.token_hex(12)} | body, headers=ORIGIN)
        assert response.status_code == status, response.text
        return response.json

    def deal(self):
        """The next card's ticket and HTML."""
        [html] = self.call("deal")["cards"]
        return re.search(r'data-ticket="(\w+)"', html)[1], html

    def page(self, path, /, **arguments):
        """The page's visible text."""
        response = self.client.get(path, query_string=arguments)
        if response.location:  # the test client does not resolve a relative one
            response = self.client.get(urljoin(path, response.location))
        assert response.status_code == 200, response.text
        return " ".join(re.sub(r"<[^>]*>", " ", response.text).split())


@pytest.fixture
def settings(settings):
    return changed(settings, partitions=1)


@pytest.fixture
def publisher(settings):
    ensure_topics(settings)
    with Publisher(settings) as publisher:
        yield publisher


@pytest.fixture
def running_desk(settings):
    """`with running_desk() as sign_in:` gives a function that signs an editor in to a caught-up desk."""

    @contextmanager
    def run():
        with Desk(settings) as desk:
            stop, app = threading.Event(), create_app(desk)
            thread = threading.Thread(target=desk.run, args=(stop,))
            thread.start()
            try:
                wait_until(lambda: desk.view.ready or not thread.is_alive(), "the desk", timeout=240)
                yield lambda name="editor-1": Editor(app, name)
            finally:
                stop.set()
                thread.join()

    return run


@pytest.fixture
def sign_in(running_desk):
    """Starts the desk at the first call, so that it has read all that the test published before."""
    with ExitStack() as stack:
        started = []

        def sign_in(name="editor-1"):
            if not started:
                started.append(stack.enter_context(running_desk()))
            return started[0](name)

        yield sign_in


@pytest.fixture(scope="package")
def whole_site(new_settings):
    with Site(new_settings()) as site:
        yield site


@pytest.fixture(scope="package")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def site(whole_site):
    """A replica and a desk as processes. The queue holds only what the test sends."""
    whole_site.mark()
    yield whole_site
    whole_site.delist_all()


@pytest.fixture
def open_page(site, browser):
    """`open_page("editor-1", "history")` gives a signed-in page of the site in Chromium."""
    with Editors(browser, site.url, site.token) as editors:
        yield editors.open
