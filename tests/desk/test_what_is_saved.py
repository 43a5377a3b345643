"""The log holds what the pages showed and said: through double presses, other editors and lost answers."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from stream_topcat.records import Label
from tests.support.desk import in_an_instant, press, search_for, title_on

pytestmark = pytest.mark.timeout(600)

SMALL = {"width": 1000, "height": 500}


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
        with in_an_instant(page):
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
