"""The log holds what the pages showed and said, although the desk is killed under the editors' hands."""

import random
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support import wait_until
from tests.support.desk import Editors, Site, open_browser, press, search_for

pytestmark = pytest.mark.timeout(600)

SMALL = {"width": 1000, "height": 500}
VERDICTS = {"Not a product": "not_a_product", "Category missing": "category_missing"}
TICK_AND_CONFIRM = """(ticks) => {
    const confirm = document.querySelector("#confirm");
    const items = [...document.querySelectorAll("#items li")];
    if (confirm.disabled || confirm.ariaDisabled) return [];
    items.forEach((item, place) => item.querySelector("input").checked = ticks[place]);
    confirm.click();
    return items.map((item) => item.querySelector(".title").textContent);
}"""
"""In one step, since the page deals again by itself when its cards have lapsed."""


@pytest.fixture
def site(new_settings):
    with Site(new_settings()) as site:
        yield site


@pytest.fixture
def open_page(site):
    with open_browser() as browser, Editors(browser, site.url, site.token) as editors:
        yield editors.open


def test_a_batch_leaves_another_editors_decision_and_its_own_ticks_through_a_restart(site, open_page):
    path, (taken, unticked, kept) = site.send_batch(3)
    page, other = (
        open_page(path="batch"),
        open_page("editor-2", "catalogue?" + urlencode({"q": taken.offer_id})),
    )
    page.get_by_role("checkbox", name=unticked.title).uncheck()
    site.restart_desk()
    with page.expect_response(lambda answer: answer.url.endswith("renew") and answer.ok):
        pass
    other.locator("tr", has_text=taken.title).get_by_role("button", name="Change").click()
    search_for(other, site.paths[0])
    expect(other.locator("#toast")).to_have_text("Saved")
    page.locator("#confirm").click()
    expect(page.get_by_role("alert")).to_contain_text(f"Left out: “{taken.title}”")
    expect(page.locator("#toast")).to_have_text("Saved 1 offer")
    assert set(site.standing()) == {
        ("editor-2", taken.title, site.paths[0]),
        ("editor-1", unticked.title, f"not {path}"),
        ("editor-1", kept.title, path),
    }
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("alert")).to_be_empty()


class Sitting:
    """An editor with a review tab and a batch tab, who notes what these say was saved."""

    def __init__(self, name, open_page, chance, category):
        self.name, self._chance, self._category, self._batches = name, chance, category, []
        self._batch = open_page(name, "batch?" + urlencode({"category": category}), viewport=SMALL)
        self._review = open_page(name)

    def act(self):
        self._chance.choice([self._in_review] * 3 + [self._in_batch])()

    def said(self):
        """Once every save has an outcome."""
        expect(self._review.locator("#recent :is(.saving, .doubt)")).to_have_count(0)
        rows = self._review.evaluate(
            """() => [...window.rows].filter((row) => row.className === "saved")
                .map((row) => [".title", ".path"].map((part) => row.querySelector(part).textContent))"""
        )
        cards = [(title, VERDICTS.get(shown, shown.replace("›", ">"))) for title, shown in rows]
        return [(self.name, *label) for label in cards + [x for batch in self._batches for x in batch]]

    def _in_review(self):
        # The page lists only its latest decisions, but keeps the older rows up to date.
        keep = (
            "() => window.rows = new Set([...window.rows ?? [], ...document.querySelectorAll('#recent li')])"
        )
        press(self._review, self._chance.choice(["Enter", "2", "n", "m", "s", "u"]))
        self._review.evaluate(keep)

    def _in_batch(self):
        page = self._batch
        expect(page.locator("#items")).to_have_attribute("aria-busy", "false")
        if self._batches and self._chance.random() < 0.4:
            page.locator("#undo").click()
            expect(page.locator("#items")).to_have_attribute("aria-busy", "false")
            self._batches.pop()
            return
        press(page, "Shift")
        ticks = [self._chance.random() < 0.6 for _ in range(8)]
        titles = page.evaluate(TICK_AND_CONFIRM, ticks)
        expect(page.locator("#items")).to_have_attribute("aria-busy", "false")
        left_out = page.get_by_role("alert").inner_text()
        assert "Not saved" not in left_out
        page.get_by_role("button", name="Dismiss").evaluate_all("(all) => all.map((b) => b.click())")
        answers = (self._category if ticked else f"not {self._category}" for ticked in ticks)
        if saved := [
            label for label in zip(titles, answers, strict=False) if f"“{label[0]}”" not in left_out
        ]:
            self._batches.append(saved)


def test_two_editors_at_random_through_restarts_leave_exactly_what_their_pages_said(site, open_page):
    chance = random.Random(1)
    site.send_doubtful(30)
    category, _ = site.send_batch(20)
    sittings = [Sitting(name, open_page, chance, category) for name in ("editor-1", "editor-2")]
    for turn in range(1, 46):
        chance.choice(sittings).act()
        if turn in (15, 30):
            site.restart_desk()  # by SIGKILL, with the last save perhaps under way

    def agree():
        return sorted(label for sitting in sittings for label in sitting.said()) == site.standing()

    def differences():
        stored, said = set(site.standing()), {label for sitting in sittings for label in sitting.said()}
        return f"only stored: {stored - said}; only said: {said - stored}"

    wait_until(agree, differences, timeout=15)
    decided = [title for _, title, answer in site.standing() if not answer.startswith("not ")]
    assert len(decided) == len(set(decided)) > 10
    assert any(action.retractions for action in site.actions())
