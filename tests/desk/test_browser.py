"""Editors in headless Chromium, with a replica and the desk as processes on the real broker."""

import re

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from playwright.sync_api import expect

from stream_topcat.records import Label, Offer, Retraction, Status, Verdict
from stream_topcat.stream.kafka import clients
from tests.support import wait_until
from tests.support.desk import Site, open_browser

pytestmark = pytest.mark.timeout(600)
expect.set_options(timeout=30_000)

PAGES = ["/", "/batch", "/catalogue", "/history", "/taxonomy", "/dashboard"]


@pytest.fixture(scope="module")
def whole_site(new_settings):
    with Site(new_settings(partitions=1, audit_rate=0, desk_port=0)) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def site(whole_site):
    """With no offers, so that the queue holds only what the test sends."""
    yield whole_site
    whole_site.delist_all()


@pytest.fixture
def sign_in(site, browser):
    """Opens a page for an editor. A script error or a breach of the content policy fails the test."""
    pages, faults = [], []

    def open_page(name="editor-1", path="/"):
        pages.append(page := browser.new_page(base_url=site.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(f"/sign-in?token={site.token}")
        page.get_by_label("Your name").fill(name)
        page.keyboard.press("Enter")
        page.wait_for_url("/")
        if path != "/":
            page.goto(path)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


def title_on(page):
    return page.locator(".card .title")


def press(page, key):
    """As a person does: once the card or batch has been in view for a moment."""
    expect(page.locator("[aria-disabled]")).to_have_count(0)
    page.keyboard.press(key)


def search_for(page, text):
    expect(page.get_by_role("combobox", name="Search the taxonomy")).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_labels_by_keyboard_reach_predictions_and_similar_tasks_leave_the_queue(site, sign_in):
    path = site.paths[0]
    offers = site.send_to_review(
        [f"Zorvex Quibble Flarn {letter * 3}" for letter in "bcdfghjkmn"] * 2, "shop-a"
    )
    page, labelled = sign_in(), []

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
    assert {label.editor for label in site.events(Label)[-len(labelled) :]} == {"editor-1"}
    expect(page.locator("#open")).to_have_text("0")


def test_a_card_whose_task_closes_says_so_and_is_not_swapped_under_the_editors_hand(site, sign_in):
    [offer] = site.send_to_review(["Grommix Vorl"], "shop-a")
    page = sign_in()
    expect(title_on(page)).to_have_text(offer.title)
    site.delist_all()
    expect(page.get_by_text("has just left the queue")).to_be_visible()
    press(page, "s")
    expect(page.get_by_text("No offers yet")).to_be_visible()


def test_undo_brings_the_card_back_and_reopens_the_offer(site, sign_in):
    [offer] = site.send_to_review(["Plimbo Snark"], "shop-a")
    page = sign_in()
    expect(title_on(page)).to_have_text(offer.title)
    press(page, "n")
    wait_until(lambda: site.prediction(offer).verdict == Verdict.NOT_A_PRODUCT)
    page.keyboard.press("u")
    expect(title_on(page)).to_have_text(offer.title)
    wait_until(lambda: site.answer(offer).status == Status.REVIEW and site.open_tasks())
    assert site.events(Retraction)[-1].label_id == site.events(Label)[-1].id
    press(page, "m")
    wait_until(lambda: site.prediction(offer).verdict == Verdict.CATEGORY_MISSING)


def test_enter_accepts_a_digit_chooses_and_s_skips(site, sign_in):
    offers = {offer.title: offer for offer in site.send_doubtful(3)}
    page = sign_in()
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


def test_two_editors_at_once_never_get_the_same_task(site, sign_in):
    offers = site.send_to_review([f"{letter * 3}ox{letter}" for letter in "bcdfghjk"], "shop-a")
    pages, seen = {name: sign_in(name) for name in ("editor-1", "editor-2")}, {}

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
    assert {label.offer.title: label.editor for label in site.events(Label)[-len(offers) :]} == seen
    assert set(seen.values()) == set(pages)


def test_a_save_that_kafka_refuses_is_shown_and_counts_only_once_it_succeeds(site, sign_in):
    def limit_labels(size):
        entry = ConfigEntry("max.message.bytes", size, incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", site.settings.topics.labels, incremental_configs=[entry])
        admin = clients.admin(site.settings)
        admin.incremental_alter_configs([topic])[topic].result()
        wait_until(lambda: site.cluster.configs(topic.name)["max.message.bytes"] == size)

    [offer] = site.send_to_review(["Wumpus Glint"], "shop-a")
    page = sign_in()
    expect(title_on(page)).to_have_text(offer.title)
    limit_labels("100")
    try:
        press(page, "n")
        expect(page.get_by_role("alert")).to_contain_text("Not saved: “Wumpus Glint”")
        expect(page.locator("#decisions")).to_have_text("0")
    finally:
        limit_labels("1000000")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#decisions")).to_have_text("1")
    wait_until(lambda: site.answer(offer).status == Status.EDITOR)


def test_a_batch_is_confirmed_without_the_unticked_and_undone_as_one(site, sign_in):
    offers = site.send_doubtful(60)
    page = sign_in(path="/batch")
    expect(page.get_by_role("checkbox").nth(2)).to_be_visible()
    wrong, *right = page.locator("#items .title").all_inner_texts()
    category = page.locator("#batch").get_attribute("data-category")

    def decided():
        return {o.title for o in offers if site.decided(o) == category}

    press(page, "x")
    page.keyboard.press("Enter")
    wait_until(lambda: decided() == set(right))
    assert wrong not in right
    assert len({label.action for label in site.events(Label) if label.offer.title in right}) == 1
    expect(page.locator("#undo")).to_be_enabled()
    page.keyboard.press("u")
    expect(page.locator("#items .title")).to_have_text(right)
    wait_until(lambda: not decided())


def test_a_confident_mistake_is_found_and_fixed_and_another_editor_undoes_that(site, sign_in):
    [offer] = site.send_sure(1)
    before = site.answer(offer)
    other = next(path for path in site.paths if path != before.category)
    page = sign_in("editor-3", "/catalogue")
    press(page, "/")
    page.keyboard.type(offer.title.upper())
    expect(page.locator("#results .title")).to_have_text([offer.title])
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Change")).to_be_focused()
    page.keyboard.press("Enter")
    search_for(page, other)
    wait_until(lambda: site.decided(offer) == other)

    page = sign_in("editor-4", "/history")
    page.get_by_role("link", name="editor-3").click()
    page.wait_for_url("/history?editor=editor-3")
    page.get_by_role("button", name="Undo").click()
    wait_until(lambda: site.answer(offer).category == before.category)


def test_a_split_is_previewed_and_sends_the_categorys_offers_to_review(site, sign_in):
    path = site.paths[-1]
    offers = site.send_sure(5, path)
    page = sign_in(path="/taxonomy")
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


def test_markup_stays_text_and_every_page_fits_a_phone(site, sign_in):
    markup = "<img src=x onerror=alert(1)>"
    site.send([Offer(markup + "w" * 300, 1.0, markup, markup, markup, url="javascript:alert(1)")])
    page = sign_in(markup)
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
