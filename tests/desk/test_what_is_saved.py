"""The log holds what the pages showed and said: through double presses, other editors and restarts."""

import random
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from stream_topcat.records import Label
from tests.support import wait_until
from tests.support.desk import press, search_for, title_on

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


def preview(page, operation, path, target=""):
    page.goto("taxonomy?" + urlencode({"operation": operation, "path": path, "target": target}))
    return page.get_by_role("button", name="Confirm")


def change(page, *asked):
    confirm = preview(page, *asked)
    with page.expect_navigation():
        confirm.click()


def paths(page, text):
    return sorted(
        found["path"] for found in page.request.get(f"api/categories?q={text}").json()["categories"]
    )


def test_a_preview_is_refused_once_the_taxonomy_has_changed(site, open_page):
    page, other = open_page(), open_page()
    change(page, "add", "", "Stale > A\nStale > B")
    confirm = preview(page, "retire", "Stale > A")
    change(other, "merge", "Stale > A", "Stale > B")
    confirm.click()
    expect(page.get_by_role("alert")).to_contain_text("stale")
    assert [action.change.operation for action in site.actions()] == ["add", "merge"]
    page.get_by_role("button", name="Show it as it is now").click()
    expect(page.locator("h1")).to_have_text("Stale › B")


def test_a_category_that_took_a_former_path_is_the_one_that_is_renamed(open_page):
    page = open_page()
    change(page, "add", "", "Creamery > Yogurt")
    change(page, "rename", "Creamery > Yogurt", "Yoghurt")
    change(page, "add", "Creamery", "Yogurt")
    change(page, "rename", "Creamery > Yogurt", "Skyr")
    assert paths(page, "creamery") == ["Creamery > Skyr", "Creamery > Yoghurt"]


def test_the_picker_takes_no_empty_enter_and_starts_no_twin_tree(site, open_page):
    [offer] = site.send_to_review(["Blorp Fizz"], "shop-a")
    page, top = open_page(), site.paths[0].partition(" > ")[0]
    expect(title_on(page)).to_have_text(offer.title)
    press(page, "/")
    expect(page.get_by_role("option").first).to_be_visible()
    page.keyboard.press("Enter")
    page.keyboard.type(f"{top.swapcase()} > Fizzes")
    page.get_by_role("button", name=re.compile("^Add “")).click()
    expect(page.locator("#decisions")).to_have_text("1")
    assert site.standing() == [("editor-1", offer.title, f"{top} > Fizzes")]


def test_a_double_press_decides_one_card_and_a_held_key_undoes_one(site, open_page):
    site.send_doubtful(8)
    page, seen = open_page(), []
    expect(page.locator("#open")).to_have_text("8")
    for twice in (
        lambda: page.locator("[data-category]").first.dblclick(),
        lambda: (press(page, "Enter"), page.keyboard.press("Enter")),
        lambda: (press(page, "/"), search_for(page, site.paths[0]), page.keyboard.press("Enter")),
    ):
        seen.append(title_on(page).inner_text())
        twice()
        expect(page.locator("#recent .saved")).to_have_count(len(seen))
        expect(page.locator("#recent li")).to_have_count(len(seen))
    assert [title for _, title, _ in site.standing()] == sorted(seen)

    page.goto("history")
    page.get_by_role("button", name="Undo").first.click()
    expect(page.locator("#toast")).to_have_text("Undone")
    for _ in range(20):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.reload()
    assert [title for _, title, _ in site.standing()] == sorted(seen[:2])


def test_a_second_enter_does_not_confirm_the_next_batch(site, open_page):
    site.send_batch(12)
    page = open_page(path="batch", viewport=SMALL)
    expect(page.get_by_role("checkbox")).to_have_count(8)
    # The second press comes at the worst moment: as soon as the next batch can be confirmed.
    page.locator("#confirm").evaluate(
        """button => new MutationObserver((_, observer) => {
            if (button.disabled || button.textContent.includes("8")) return;
            observer.disconnect();
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
            document.body.dataset.pressed = "";
        }).observe(button, {attributes: true})"""
    )
    press(page, "Enter")
    expect(page.locator("body")).to_have_attribute("data-pressed", "")
    press(page, "Shift")
    assert [len(action.labels) for action in site.actions()] == [8]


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


def test_a_card_that_was_decided_meanwhile_is_not_saved(site, open_page):
    [offer] = site.send_to_review(["Snerk Vop"], "shop-a")
    page = open_page()
    expect(title_on(page)).to_have_text(offer.title)
    site.publisher.publish([Label(offer, site.paths[0], "editor-2")])
    expect(page.get_by_text("has just left the queue")).to_be_visible()
    press(page, "n")
    expect(page.get_by_role("alert")).to_contain_text("Not saved: “Snerk Vop”: another editor has decided")
    assert site.actions() == []


def test_a_save_whose_answer_is_lost_is_unconfirmed_and_then_counts_once(site, open_page):
    [offer] = site.send_to_review(["Glimmet Yaw"], "shop-a")
    page = open_page()
    expect(title_on(page)).to_have_text(offer.title)
    page.route("**/api/decide", lambda route: (route.fetch(), route.abort()))
    press(page, "n")
    expect(page.get_by_role("alert")).to_contain_text("Not confirmed yet: “Glimmet Yaw”")
    expect(page.get_by_role("alert").get_by_role("button")).to_have_count(0)
    page.unroute_all(behavior="wait")
    expect(page.locator("#recent .outcome")).to_have_text(["Saved"])
    expect(page.get_by_role("alert")).to_be_empty()
    assert site.standing() == [("editor-1", offer.title, "not_a_product")]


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
