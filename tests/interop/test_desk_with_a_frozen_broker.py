"""Editors save while the broker's process is stopped, and it then goes on."""

import psutil
from playwright.sync_api import expect

from stream_topcat.local.broker import Broker
from tests.support.desk import Editors, Site, open_browser, press, title_on


def test_pages_tell_the_truth_and_a_batch_is_whole(new_settings, tmp_path):
    with (
        Broker(tmp_path / "kafka") as kafka,
        Site(new_settings(bootstrap_servers=kafka.bootstrap_servers)) as site,
        open_browser() as browser,
        Editors(browser, site.url, site.token) as editors,
    ):
        path, offers = site.send_batch(20)
        batch = editors.open(path="batch", viewport={"width": 1000, "height": 1100})
        expect(batch.get_by_role("checkbox")).to_have_count(20)
        [single] = site.send_to_review(["Frozen Wub"], "shop-a")
        review, idle = editors.open(), editors.open(path="dashboard")
        expect(title_on(review)).to_have_text(single.title)

        [java] = [p for p in psutil.Process().children() if p.name() == "java" and str(tmp_path) in p.cwd()]
        java.suspend()
        try:
            press(review, "n")
            press(batch, "Enter")
            for page in (review, batch):
                expect(page.get_by_role("alert")).to_contain_text("Not confirmed yet")
            expect(idle.locator("#banner")).to_contain_text("Kafka does not answer")
            assert idle.request.get("healthz").ok
            expect(review.locator("#decisions")).to_have_text("0")
        finally:
            java.resume()

        expect(batch.get_by_text("This category is done")).to_be_visible(timeout=90_000)
        expect(review.locator("#decisions")).to_have_text("1", timeout=90_000)
        expect(idle.locator("#banner")).not_to_contain_text("Kafka")
        saved = [(single.title, "not_a_product"), *((offer.title, path) for offer in offers)]
        assert site.standing() == sorted(("editor-1", *label) for label in saved)
        assert len(site.actions()) == 2
