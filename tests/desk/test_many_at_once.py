"""Bulk fixes and mappings, in Chromium, and what each leaves in the label log."""

import re

import pytest
from playwright.sync_api import expect

from stream_topcat.records import Label, Offer, Status, Verdict, rules_of
from tests.support import wait_until
from tests.support.desk import in_an_instant, press, search_for

pytestmark = pytest.mark.timeout(600)


def wugs(numbers, store="shop-a"):
    return [Offer(f"Wug number{n}", None, store, f"wug-{n}") for n in numbers]


def confirm(page):
    page.locator("#bulk").get_by_role("button", name="Confirm").click()


def test_the_selected_offers_are_counted_changed_in_one_action_and_undone_by_one(site, open_page):
    offers, path = site.send(wugs(range(100, 104))), site.paths[0]
    page = open_page(path="catalogue")
    boxes = page.get_by_role("checkbox")
    page.keyboard.press("a")
    expect(page.locator("#fix-selected")).to_contain_text("Change 4 selected offers")
    page.get_by_role("button", name="Select all or none").click()
    expect(page.locator("#fix-selected")).to_be_disabled()
    page.keyboard.type("jx")
    boxes.nth(2).check()
    chosen = [offers[3], offers[1]]
    page.keyboard.press("e")
    search_for(page, path)
    expect(page.locator("#bulk h2")).to_contain_text("Change 2 offers to")
    page.get_by_role("button", name="Cancel").click()
    assert site.actions() == []

    page.locator("#fix-selected").click()
    search_for(page, path)
    confirm(page)
    expect(page.locator("#fixed")).to_contain_text("Changed 2 offers")
    expect(page.get_by_role("cell", name="Decided")).to_have_count(2)
    [action] = site.actions()
    assert action.bulk
    assert [(x.offer.offer_id, x.category) for x in action.labels] == [(x.offer_id, path) for x in chosen]
    wait_until(lambda: [site.decided(offer) for offer in offers] == [None, path, None, path])
    page.keyboard.press("u")
    expect(page.get_by_role("cell", name="Decided")).to_have_count(0)
    assert site.standing() == []
    wait_until(lambda: not any(map(site.decided, offers)))


def test_all_that_match_are_those_that_were_counted(site, open_page):
    offers, [first, second] = site.send(wugs(range(45)) + wugs([45], "shop-b")), site.paths[:2]
    page = open_page(path="catalogue?store=shop-a")
    page.get_by_role("searchbox").fill("wug")
    expect(page).to_have_url(re.compile("q=wug"))

    def ask():
        page.get_by_role("button", name="Change all that match").click()
        search_for(page, first)
        expect(page.locator("#bulk h2")).to_contain_text("Change 45 offers to")

    ask()
    site.publisher.publish([Label(offers[0], second, "editor-2")])
    wait_until(lambda: offers[0].title in page.request.get("history").text())
    confirm(page)
    expect(page.get_by_role("alert")).to_contain_text("have changed since they were counted")
    assert site.actions() == []

    ask()
    expect(page.locator("#bulk")).to_contain_text("overrules editors' decisions on 1 offer")
    site.send(wugs([46]))
    confirm(page)
    expect(page.locator("#fixed")).to_contain_text("Changed 45 offers")
    assert site.standing() == sorted(("editor-1", offer.title, first) for offer in offers[:45])
    wait_until(lambda: site.decided(offers[0]) == first)

    page.goto("history")
    page.locator("tr", has_text="45 labels in one bulk fix").get_by_role("button", name="Undo").click()
    wait_until(lambda: [site.decided(offer) for offer in offers[:2]] == [second, None])


def test_past_the_cap_a_fix_is_refused_and_a_rule_is_offered(site, open_page):
    offers = site.send([Offer("Zorbix voucher", None, "shop-c", f"many-{n}") for n in range(5_001)])
    page = open_page(path="catalogue?q=zorbix&state=review")
    for has_rule in (False, True):
        page.get_by_role("button", name="Change all that match").click()
        page.get_by_role("button", name="Not a product").click()
        expect(page.locator("#bulk h2")).to_contain_text("Over 5,000 offers match")
        expect(page.locator("#bulk button")).to_have_text(
            ["Save this rule", "Cancel"] if has_rule else ["Cancel"]
        )
        if not has_rule:  # no rule can say "in review"
            page.goto("catalogue?q=zorbix&store=shop-c")
    expect(page.locator("#bulk")).to_contain_text('has "zorbix" and the store is "shop-c": not a product')
    page.get_by_role("button", name="Save this rule").click()
    expect(page.locator("#fixed")).to_contain_text("The rule is saved")
    [action] = site.actions()
    assert [(rule.effect, rule.words, rule.store) for rule in action.rules] == [
        ("not_a_product", "zorbix", "shop-c")
    ]
    wait_until(lambda: site.answer(offers[-1]).verdict is Verdict.NOT_A_PRODUCT)
    page.locator("#fixed button").click()
    wait_until(lambda: site.answer(offers[-1]).status is Status.REVIEW)


def shelve(site, store, shelves):
    """Sends offers that the model files under our paths, with the store's own categories."""
    ours = [
        (name, offer)
        for name, counts in shelves.items()
        for path, n in counts.items()
        for offer in site.known(path, n)
    ]
    return site.send([offer._replace(store=store, store_category=name) for name, offer in ours])


def mapped(site):
    actions = site.actions()
    gone = {id_ for action in actions for id_ in action.retractions}
    rules = (
        rule
        for action in actions
        if action.id not in gone
        for rule in rules_of(action)
        if rule.id not in gone
    )
    return [
        (rule.store, rule.store_category, rule.store_branch, rule.category or rule.effect) for rule in rules
    ]


def test_one_key_maps_a_stores_category_and_a_mixed_one_is_left_to_the_model(site, open_page):
    a, b, c = site.paths[0], site.paths[7], site.paths[14]
    shelves = {
        "Aisle > <b>One": {a: 19},
        "Offers": {a: 3, b: 3, c: 2},
        "Aisle > Two": {b: 7},
        "Cards": {c: 1},
    }
    offers = shelve(site, "shop-m", shelves)
    page = open_page(path="mappings")
    rows, progress = page.locator("#rows tbody tr"), page.locator("#progress")
    expect(page.locator("#rows .title")).to_have_text(list(shelves))
    assert set(rows.first.locator(".main small").all_inner_texts()) < {offer.title for offer in offers[:19]}
    expect(rows.first.locator(".main small")).to_have_count(3)
    expect(rows.nth(1)).to_contain_text("Mixed")
    expect(rows.last).to_contain_text("Suggested, but from few offers")

    with in_an_instant(page):
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
    expect(progress).to_have_text("1 of 4 mapped, with 19 of 35 offers")
    expect(rows.nth(1)).to_be_focused()
    press(page, "Enter")
    page.keyboard.press("j")
    page.locator("#accept").click()
    expect(progress).to_contain_text("2 of 4")
    press(page, "n")
    expect(progress).to_contain_text("3 of 4")
    assert mapped(site) == [
        ("shop-m", "Aisle > <b>One", "", a),
        ("shop-m", "Aisle > Two", "", b),
        ("shop-m", "Cards", "", "not_a_product"),
    ]
    wait_until(
        lambda: site.decided(offers[0]) == a and site.answer(offers[-1]).verdict is Verdict.NOT_A_PRODUCT
    )
    assert not any(map(site.decided, offers[19:27]))

    rows.first.click()
    press(page, "/")
    search_for(page, c)
    wait_until(lambda: site.decided(offers[0]) == c)
    expect(rows.nth(1)).to_be_focused()
    press(page, "u")
    wait_until(lambda: site.decided(offers[0]) == a)
    expect(rows.first).to_be_focused()
    press(page, "x")
    expect(progress).to_contain_text("2 of 4")
    assert [name for _, name, _, _ in mapped(site)] == ["Aisle > Two", "Cards"]
    wait_until(lambda: not site.decided(offers[0]))


def test_a_branch_is_mapped_whole_and_another_editors_mapping_stays(site, open_page):
    a, b = site.paths[0], site.paths[7]
    offers = shelve(site, "shop-n", {"Wing > Left": {a: 4}, "Wing > Right": {a: 3}})
    site.send(
        [Offer(f"Filler {n}", None, "shop-o", f"o-{n}", store_category=f"Shelf {n:03}") for n in range(101)]
    )
    page = open_page(path="mappings")
    with page.expect_navigation():
        page.get_by_role("link", name="Smaller ones").click()
    expect(page.locator("#rows .title")).to_have_text(["Shelf 100"])
    with page.expect_navigation():
        page.get_by_role("link", name="shop-n").click()
    expect(page.locator("#rows .title")).to_have_text(["Wing > Left", "Wing > Right"])
    with page.expect_navigation():
        page.keyboard.press("b")
    other = open_page("editor-2", "mappings?store=shop-n&branches=1")
    other.locator("#search").click()
    search_for(other, b)
    expect(other.locator("#progress")).to_have_text("1 of 1 mapped")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Not saved: “Wing”: its mapping has changed meanwhile")
    assert mapped(site) == [("shop-n", "", "Wing", b)]
    wait_until(lambda: all(site.decided(offer) == b for offer in offers))
    page.get_by_role("link", name="Show its categories").click()
    expect(page.get_by_text("Mapped with Wing")).to_have_count(2)

    page.goto("history")
    page.locator("tr", has_text='category is in "Wing"').get_by_role("button", name="Undo").click()
    wait_until(lambda: not any(map(site.decided, offers)))
