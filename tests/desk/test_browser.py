"""Editors in headless Chromium, with a replica and the desk as processes on the real broker."""

import re

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from playwright.sync_api import expect

from stream_topcat.records import Offer, Status, Verdict
from stream_topcat.stream.kafka import clients
from tests.support import wait_until
from tests.support.desk import press, search_for, title_on

pytestmark = pytest.mark.timeout(600)

PAGES = ["/", "/batch", "/catalogue", "/history", "/taxonomy", "/dashboard", "/stores", "/standings"]


def test_labels_by_keyboard_reach_predictions_and_similar_tasks_leave_the_queue(site, open_page):
    path = site.paths[0]
    offers = site.send_to_review(
        [f"Zorvex Quibble Flarn {letter * 3}" for letter in "bcdfghjkmn"] * 2, "shop-a"
    )
    page, labelled = open_page(), []

    def others_wait():
        return any(site.answer(o).status == Status.REVIEW for o in offers if o.title not in labelled)

    while len(labelled) < 4 and others_wait():
        labelled.append(title_on(page).inner_text())
        expect(page.locator(".settles")).to_have_text("Settles 2 offers")
        press(page, "/")
        search_for(page, path)
        expect(page.locator("#decisions")).to_have_text(str(len(labelled)))
    wait_until(lambda: not site.open_tasks(), lambda: f"an empty queue: {site.open_tasks()}")
    answers = {offer.title: site.answer(offer) for offer in offers}
    assert {answer.category for answer in answers.values()} == {path}
    assert {title for title, answer in answers.items() if answer.status == Status.EDITOR} == set(labelled)
    assert site.standing() == sorted(("editor-1", title, path) for title in labelled)
    expect(page.locator("#open")).to_have_text("0")


def test_a_card_whose_task_closes_says_so_and_is_not_swapped_under_the_editors_hand(site, open_page):
    [offer] = site.send_to_review(["Grommix Vorl"], "shop-a")
    page = open_page()
    expect(title_on(page)).to_have_text(offer.title)
    site.delist_all()
    expect(page.get_by_text("has just left the queue")).to_be_visible()
    press(page, "s")
    expect(page.get_by_text("No offers yet")).to_be_visible()


def test_undo_brings_the_card_back_and_reopens_the_offer(site, open_page):
    [offer] = site.send_to_review(["Plimbo Snark"], "shop-a")
    page = open_page()
    expect(title_on(page)).to_have_text(offer.title)
    press(page, "n")
    wait_until(lambda: site.prediction(offer).verdict == Verdict.NOT_A_PRODUCT)
    page.keyboard.press("u")
    expect(title_on(page)).to_have_text(offer.title)
    wait_until(lambda: site.answer(offer).status == Status.REVIEW and site.open_tasks())
    assert site.standing() == []
    press(page, "m")
    wait_until(lambda: site.prediction(offer).verdict == Verdict.CATEGORY_MISSING)


def test_enter_accepts_a_digit_chooses_and_s_skips(site, open_page):
    offers = {offer.title: offer for offer in site.send_doubtful(3)}
    page = open_page()
    for key, place in [("Enter", 0), ("2", 1)]:
        expect(page.locator(".clue.word").first).to_be_visible()
        offer = offers.pop(title_on(page).inner_text())
        category = page.locator("[data-category]").nth(place).get_attribute("data-category")
        press(page, key)
        wait_until(lambda: site.decided(offer) == category)  # noqa: B023
    [last] = offers
    expect(title_on(page)).to_have_text(last)
    press(page, "s")
    page.get_by_role("button", name="Show 1 skipped card").click()
    expect(title_on(page)).to_have_text(last)


def test_two_editors_at_once_never_get_the_same_task(site, open_page):
    offers = site.send_to_review([f"{letter * 3}ox{letter}" for letter in "bcdfghjk"], "shop-a")
    pages, seen = {name: open_page(name) for name in ("editor-1", "editor-2")}, {}

    def answer_a_card_each():
        for name, page in pages.items():
            for title in title_on(page).all_inner_texts():
                assert title not in seen
                seen[title] = name
                press(page, "n")
        return len(seen) == len(offers)

    for page in pages.values():
        expect(title_on(page)).to_be_visible()
    wait_until(answer_a_card_each)
    wait_until(lambda: not site.open_tasks())
    assert {title: editor for editor, title, _ in site.standing()} == seen
    assert set(seen.values()) == set(pages)


def test_a_save_that_kafka_refuses_is_shown_and_counts_only_once_it_succeeds(site, open_page):
    def limit_labels(size):
        entry = ConfigEntry("max.message.bytes", size, incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", site.settings.topics.labels, incremental_configs=[entry])
        admin = clients.admin(site.settings)
        admin.incremental_alter_configs([topic])[topic].result()
        wait_until(lambda: site.cluster.configs(topic.name)["max.message.bytes"] == size)

    [offer] = site.send_to_review(["Wumpus Glint"], "shop-a")
    page = open_page()
    expect(title_on(page)).to_have_text(offer.title)
    limit_labels("100")
    try:
        press(page, "n")
        expect(page.get_by_role("alert")).to_contain_text("Not saved: “Wumpus Glint”")
        expect(page.locator("#decisions")).to_have_text("0")
        page.get_by_role("button", name="Give the card back").click()
        expect(title_on(page)).to_have_text(offer.title)
        assert site.actions() == []
        press(page, "n")
        expect(page.get_by_role("button", name="Try again")).to_be_visible()
    finally:
        limit_labels("1000000")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#decisions")).to_have_text("1")
    wait_until(lambda: site.answer(offer).status == Status.EDITOR)


def test_a_batch_is_one_action_that_remembers_the_unticked_and_is_undone_as_one(site, open_page):
    path, offers = site.send_batch(4)
    page = open_page(path="/batch")
    expect(page.get_by_role("checkbox")).to_have_count(4)
    wrong, *right = page.locator("#items .title").all_inner_texts()
    press(page, "x")
    press(page, "Enter")
    wait_until(lambda: {o.title for o in offers if site.decided(o) == path} == set(right))
    saved = [("editor-1", wrong, f"not {path}"), *(("editor-1", title, path) for title in right)]
    assert (site.standing(), len(site.actions())) == (sorted(saved), 1)

    expect(page.locator("#undo")).to_be_enabled()
    page.keyboard.press("u")
    expect(page.get_by_role("checkbox")).to_have_count(4)
    expect(page.get_by_role("checkbox", name=wrong)).not_to_be_checked()
    assert site.standing() == []
    wait_until(lambda: not any(map(site.decided, offers)))


def test_a_confident_mistake_is_found_and_fixed_and_another_editor_undoes_that(site, open_page):
    [offer] = site.send_sure(1)
    before = site.answer(offer)
    other = next(path for path in site.paths if path != before.category)
    page = open_page("editor-3", "/catalogue")
    press(page, "/")
    page.keyboard.type(offer.title.upper())
    expect(page.locator("#results .title")).to_have_text([offer.title])
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Change", exact=True)).to_be_focused()
    page.keyboard.press("Enter")
    search_for(page, other)
    wait_until(lambda: site.decided(offer) == other)

    page = open_page("editor-4", "/history")
    page.get_by_role("link", name="editor-3").click()
    page.wait_for_url("/history?editor=editor-3")
    page.get_by_role("button", name="Undo").click()
    wait_until(lambda: site.answer(offer).category == before.category)


def test_a_split_is_previewed_and_sends_the_categorys_offers_to_review(site, open_page):
    path = site.paths[-1]
    offers = site.send_sure(5, path)
    page = open_page(path="/taxonomy")
    press(page, "/")
    search_for(page, path)
    page.get_by_role("link", name="Split").click()
    page.get_by_label("The categories that replace it").fill("Plain Ones\nFancy Ones")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#preview")).to_contain_text("5 offers affected")
    expect(page.locator("#preview")).to_contain_text(offers[0].title)
    page.wait_for_load_state()
    page.get_by_role("button", name="Confirm: split").click()
    expect(page.locator(".tree")).to_contain_text("Fancy Ones")
    wait_until(lambda: len(site.open_tasks()) == 5)
    page.goto("/")
    expect(page.locator(".why")).to_have_text("Its category was split")
    offer = next(offer for offer in offers if offer.title == title_on(page).inner_text())
    press(page, "/")
    search_for(page, "fancy ones")
    wait_until(lambda: site.answer(offer).path.endswith("> Fancy Ones"))


def test_markup_stays_text_and_every_page_fits_a_phone(site, open_page):
    markup = "<img src=x onerror=alert(1)>"
    site.send([Offer(markup + "w" * 300, 1.0, markup, markup, markup, url="javascript:alert(1)")])
    page = open_page(markup)
    page.set_viewport_size({"width": 360, "height": 740})
    expect(title_on(page)).to_contain_text(markup)
    assert page.locator(".card a").count() == 0
    press(page, "/")
    page.keyboard.type("<img src=x onerror=alert(2)")
    page.get_by_role("button", name=re.compile("^Add “<img")).click()
    expect(page.locator("#recent .saved")).to_contain_text(markup)
    assert page.locator("img[src=x]").count() == 0
    for path in PAGES:
        page.goto(path)
        assert path in ("/", "/batch") or "<img src=x" in page.locator("main").inner_text()
        assert page.locator("img[src=x]").count() == 0
        assert page.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth"), path
