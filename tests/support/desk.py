"""A browser, and a replica and a desk that have imported synthetic offers."""

import itertools
import re
import shutil
from contextlib import ExitStack, contextmanager

import requests
from playwright.sync_api import expect, sync_playwright

from stream_topcat.local.process import free_port
from stream_topcat.local.services import start_command
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import Action, AutoSwitch, Label, Offer, Source, Status, offer_key
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Publisher
from stream_topcat.stream.kafka.reader import Reader, read_all
from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support import changed, wait_until

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
HISTORY = 3_000
# Otherwise each new page also starts the browser's own toolbar, and each navigation a new renderer.
UNNEEDED_FEATURES = (
    "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,"
    "RenderDocument,SpareRendererForSitePerProcess,PaintHolding,Translate,OptimizationHints,MediaRouter"
)
LIGHT = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    f"--disable-features={UNNEEDED_FEATURES}",
]
SETTLED = """async () => {
    while (document.querySelector("[aria-disabled]")) await new Promise((resolve) => setTimeout(resolve, 10));
}"""

expect.set_options(timeout=30_000)


@contextmanager
def open_browser():
    """The Chromium on PATH, else Playwright's own."""
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, BROWSERS)), None)
        yield playwright.chromium.launch(executable_path=program, args=LIGHT)


class Editors(ExitStack):
    """Opens pages. A script error, a breach of the content policy or a missing file fails the test."""

    def __init__(self, browser, url, token=None):
        super().__init__()
        self._browser, self._url, self._token, self._faults = browser, url, token, []
        self.callback(self._check)

    def open(self, name="editor-1", path="./", **options):
        page = self._browser.new_page(base_url=f"{self._url}/", **options)
        self.callback(page.close)
        page.on("pageerror", lambda error: self._faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and self._faults.append(line.text))
        page.on("response", lambda answer: answer.status in (404, 500) and self._faults.append(answer.url))
        if self._token:
            form = {"name": name, "token": self._token}
            page.request.post("sign-in", form=form, headers={"Origin": self._url}, max_redirects=0)
        page.goto(path)
        return page

    def _check(self):
        assert not self._faults


def press(page, key):
    """As a person does: once the card or batch has been in view for a moment."""
    page.evaluate(SETTLED)
    page.keyboard.press(key)


@contextmanager
def in_an_instant(page):
    """No timer that the page sets meanwhile runs, so two presses are a double one on a busy machine too."""
    page.evaluate(SETTLED)
    page.evaluate("() => { window.held = [setTimeout]; window.setTimeout = (...timer) => -held.push(timer) }")
    yield
    page.evaluate("() => { window.setTimeout = held.shift(); held.forEach((timer) => setTimeout(...timer)) }")


def title_on(page):
    return page.locator(".card .title")


def search_for(page, text):
    expect(page.get_by_role("combobox", name="Search the taxonomy")).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def wait_for_desk(child):
    """The address and the token in the link that a desk prints, once it has caught up."""

    def link():
        assert child.poll() is None, child.last_words()
        found = re.search(r"(http://127\.0\.0\.1:\d+)/sign-in\?token=(\S+)", child.output())
        return found and requests.get(f"{found[1]}/readyz", timeout=60).ok and found.groups()

    return wait_until(link, child.last_words, timeout=400, interval=0.2)


def signed_in(url, token, name):
    session = requests.Session()
    session.headers["Origin"] = url
    session.post(f"{url}/sign-in", {"name": name, "token": token}).raise_for_status()
    return session


class Site(ExitStack):
    def __init__(self, settings):
        super().__init__()
        self.settings = changed(settings, partitions=1, audit_rate=0, desk_port=free_port())
        self.cluster, self._synthetic = Cluster(settings), SyntheticOffers(24)
        self.paths = self._synthetic.paths
        self._unseen = self._synthetic.labelled(10**6, start=HISTORY)
        self._batches = 0
        self._ids, self._live, self._predictions = itertools.count(), [], {}

    def __enter__(self):
        ensure_topics(self.settings)
        self.publisher = self.enter_context(Publisher(self.settings))
        self._reader = self.enter_context(Reader(self.settings, self.settings.topics.predictions))
        history = self._synthetic.labelled(HISTORY)
        self.publisher.publish(Label(offer, path, source=Source.IMPORT) for offer, path in history)
        self.mark()
        self._start("run")
        self._start_desk()
        return self

    def restart_desk(self):
        self._desk.stop(grace_seconds=0)
        self._start_desk()

    def send(self, offers):
        """Returns once each is classified and the desk lists it."""
        self.publisher.publish(offers)
        self._live += offers
        wait_until(lambda: all(map(self.prediction, offers)), "predictions", timeout=400)
        self._await_desk()
        return offers

    def send_to_review(self, titles, store):
        offers = self.send([Offer(title, None, store, f"test-{next(self._ids)}") for title in titles])
        assert all(self.answer(offer).status == Status.REVIEW for offer in offers)
        return offers

    def send_doubtful(self, count):
        """Generated offers that the model knows words of, but sends to review."""
        return self._send_some(count, Status.REVIEW, lambda _: True)

    def send_sure(self, count, path=None):
        return self._send_some(count, Status.AUTO, lambda found: path in (None, found), path)

    def known(self, path, count):
        """Generated offers of this category, not yet sent."""
        return list(itertools.islice((offer for offer, found in self._unseen if found == path), count))

    def send_batch(self, count):
        """Returns a new category, and offers in review whose first suggestion it is.

        Until `delist_all`, nothing is `auto`, or confirming some of them could settle the rest.
        """
        self.publisher.publish([AutoSwitch(False)])
        self._batches += 1
        path, word = f"Batches > Number {self._batches}", "qwrtzpsdfg"[self._batches % 10] * 3
        stem = f"{word}an {word}ot {word}ul"
        self.publisher.publish(Label(Offer(f"{stem} {end}"), path, "editor-0") for end in ("aa", "oo"))
        titles = [f"{stem} {letter}i{letter}" for letter in "bcdfghjklmnpqrstvwxz"[:count]]
        offers = self.send_to_review(titles, "shop-a")
        with signed_in(self.url, self.token, "watcher") as session:
            listed = re.compile(rf'Number {self._batches}</bdi> <span class="count">{count}<')
            wait_until(lambda: listed.search(session.get(f"{self.url}/batch").text), "the batch", timeout=30)
        return path, offers

    def delist_all(self):
        self.publisher.publish([AutoSwitch(True)])
        self._delist(self._live)

    def prediction(self, offer):
        while batch := self._reader.poll(timeout=0):
            self._predictions |= {m.key(): self.publisher.codec.prediction(m) for m in batch}
        return self._predictions.get(offer_key(offer.store, offer.offer_id))

    def answer(self, offer):
        return self.prediction(offer).answer

    def decided(self, offer):
        """The category that an editor gave the offer, if any."""
        return self.answer(offer).category if self.answer(offer).status == Status.EDITOR else None

    def open_tasks(self):
        tasks = {m.key(): m.value() for m in read_all(self.settings, self.settings.topics.review)}
        return [key for key, value in tasks.items() if value]

    def mark(self):
        """From now on `actions` and `standing` leave out what is in the label log so far."""
        self._marked = self.cluster.end_offsets(self.settings.topics.labels)

    def actions(self):
        """Each id once, as the log counts them."""
        messages, found = read_all(self.settings, self.settings.topics.labels, self._marked), {}
        for event in map(self.publisher.codec.event, messages):
            if isinstance(event, Action):
                found.setdefault(event.id, event)
        return list(found.values())

    def standing(self):
        """The editor, title and answer of each label that is in the log and not taken back, sorted."""
        actions = self.actions()
        undone = {id_ for action in actions for id_ in action.retractions}
        kept = [action for action in actions if action.id not in undone]
        labels = [(a.editor, x.offer.title, x.category or x.verdict) for a in kept for x in a.labels]
        return sorted(
            labels + [(a.editor, v.offer.title, f"not {v.category}") for a in kept for v in a.vetoes]
        )

    def _start_desk(self):
        self._desk = self._start("desk")
        self.url, self.token = wait_for_desk(self._desk)

    def _start(self, command):
        child = start_command(self.settings, self.settings.state_dir / f"{command}.log", command)
        self.callback(child.stop, grace_seconds=0)
        return child

    def _send_some(self, count, status, wanted, path=None):
        kept = {}
        while len(kept) < count:
            offers = self.send(list(itertools.islice((o for o, p in self._unseen if wanted(p)), 10 * count)))
            for offer in offers:
                answer = self.answer(offer)
                if answer.status == status and path in (None, answer.path) and len(kept) < count:
                    kept.setdefault(offer.title.casefold(), offer)
            self._delist([offer for offer in offers if offer not in kept.values()])
        return list(kept.values())

    def _delist(self, offers):
        self.publisher.publish(offer._replace(deleted=True) for offer in offers)
        wait_until(lambda: not any(map(self.prediction, offers)), "deletes")
        gone = set(offers)
        self._live = [offer for offer in self._live if offer not in gone]
        self._await_desk()

    def _await_desk(self):
        with signed_in(self.url, self.token, "watcher") as session:

            def current():
                text = re.sub(r"\s*<[^>]*>\s*", " ", session.get(f"{self.url}/dashboard").text)
                waiting = sum(self.answer(offer).status == Status.REVIEW for offer in self._live)
                return f"of {len(self._live):,} offer" in text and re.search(rf" {waiting:,} open task", text)

            wait_until(current, "the desk to catch up")
