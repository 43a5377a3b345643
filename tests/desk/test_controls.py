"""Every link, button and key of every page, in Chromium, and what each leaves in the label log."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from stream_topcat.records import Label, Offer
from tests.support import wait_until
from tests.support.desk import press, search_for, title_on

pytestmark = pytest.mark.timeout(600)

KEYS = {"Rules": "u", "Changing": "n"}
SECTIONS = [
    "Batch",
    "Catalogue",
    "Mappings",
    "History",
    "Taxonomy",
    "Dashboard",
    "Ask",
    "Stores",
    *KEYS,
    "Review",
]


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=re.compile(name))


def follow(page, control):
    with page.expect_navigation():
        control.click()


def test_the_frame_leads_everywhere_and_signs_in_and_out(site, open_page):
    page = open_page()
    for name in SECTIONS:
        follow(page, link(page, name))
        expect(page).to_have_title(f"{name} · TopCat desk")
    for name in SECTIONS:
        page.keyboard.press("Escape")
        with page.expect_navigation():
            page.keyboard.type(f"g{KEYS.get(name, name[0].lower())}")
        expect(page).to_have_title(f"{name} · TopCat desk")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("#main$"))
    for open_keys, close in [
        (lambda: page.keyboard.press("?"), lambda: page.keyboard.press("Escape")),
        (button(page, "^Keys").click, button(page, "^Close").click),
        (button(page, "^Keys").click, lambda: page.mouse.click(1, 1)),
    ]:
        open_keys()
        expect(page.locator("#keys")).to_be_visible()
        close()
        expect(page.locator("#keys")).to_be_hidden()

    follow(page, button(page, "Sign out"))
    page.get_by_label("Your name").fill("editor-2")
    page.get_by_label("The desk's token").fill("a wrong one")
    follow(page, button(page, "Start"))
    expect(page.get_by_role("alert")).to_contain_text("not the desk's token")
    page.goto(f"sign-in?token={site.token}")
    page.get_by_label("Your name").fill("editor-2")
    follow(page, button(page, "Start"))
    expect(page.locator(".who")).to_contain_text("editor-2")
    page.goto("ask?title=" + "w" * 2_001)
    follow(page, link(page, "Back to review"))
    follow(page, link(page, "Ask the model about any title"))
    assert site.actions() == []


def test_review_by_mouse_stores_each_answer_for_the_card_that_was_shown(site, open_page):
    site.send_to_review([f"{letter * 3}ix{letter}" for letter in "bcdfghjk"], "shop-a")
    page, expected = open_page(), []

    def pick(choose):
        button(page, "Search$").click()
        expect(page.get_by_role("option").first).to_be_visible()
        return choose()

    def by_arrows():
        for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
            page.keyboard.press(key)
        expect(page.get_by_role("option").nth(1)).to_have_attribute("aria-selected", "true")
        page.keyboard.press("Enter")

    second = page.request.get("api/categories").json()["categories"][1]["id"]
    picker = page.locator("#picker")
    pick(button(picker, "^Close").click)
    for answer, give in [
        ("not_a_product", page.locator("#not-a-product").click),
        ("category_missing", page.locator("#category-missing").click),
        ("not_a_product", lambda: pick(button(picker, "Not a product").click)),
        ("category_missing", lambda: pick(button(picker, "Category missing").click)),
        (second, lambda: pick(page.get_by_role("option").nth(1).click)),
        (second, lambda: pick(by_arrows)),
    ]:
        expected.append(("editor-1", title_on(page).inner_text(), answer))
        give()
        expect(page.locator("#decisions")).to_have_text(str(len(expected)))
    skipped = title_on(page).inner_text()
    page.locator("#skip").click()
    expect(title_on(page)).not_to_have_text(skipped)
    page.locator("#undo").click()
    expect(title_on(page)).to_have_text(expected.pop()[1])
    assert site.standing() == sorted(expected)


def test_each_digit_chooses_its_suggestion_and_o_opens_the_stores_page(site, open_page):
    [offer] = site.send_doubtful(1)
    page = open_page()
    expect(title_on(page)).to_have_text(offer.title)
    for digit in range(1, page.locator("[data-category]").count() + 1):
        category = page.locator("[data-category]").nth(digit - 1).get_attribute("data-category")
        press(page, str(digit))
        expect(page.locator("#decisions")).to_have_text("1")
        assert site.standing() == [("editor-1", offer.title, category)]
        page.keyboard.press("u")
        expect(title_on(page)).to_have_text(offer.title)
    press(page, "s")
    site.send([Offer("Linked Vorp", None, "shop-a", "linked", url=f"{site.url}/healthz")])
    expect(title_on(page)).to_have_text("Linked Vorp")
    with page.expect_popup() as opened:
        press(page, "o")
    expect(opened.value).to_have_url(f"{site.url}/healthz")


def test_a_batchs_controls_tick_move_confirm_and_lead_to_other_categories(site, open_page):
    (first, _), (second, _) = site.send_batch(3), site.send_batch(2)
    page = open_page(path="batch")
    boxes, heading = page.get_by_role("checkbox"), page.locator("#batch")
    expect(boxes).to_have_count(3)
    for key, place in [("j", 1), ("ArrowDown", 2), ("k", 1), ("ArrowUp", 0)]:
        page.keyboard.press(key)
        expect(boxes.nth(place)).to_be_focused()
    page.keyboard.press("a")
    expect(page.locator("#confirm")).to_contain_text("None belongs")
    button(page, "All or none").click()
    boxes.nth(1).click()
    expect(page.locator("#confirm")).to_contain_text("Confirm 2 offers")
    page.locator("#confirm").click()
    expect(page.get_by_text("This category is done")).to_be_visible()
    assert sorted(answer for *_, answer in site.standing()) == [first, first, f"not {first}"]
    page.locator("#undo").click()
    expect(boxes).to_have_count(3)
    assert site.standing() == []

    follow(page, page.get_by_title(second))
    expect(heading).to_have_attribute("data-category", second)
    for ask in (button(page, "Find a category").click, lambda: page.keyboard.press("/")):
        with page.expect_navigation():
            ask()
            search_for(page, site.paths[0])
        expect(heading).to_have_attribute("data-category", site.paths[0])
    expect(page.get_by_text("This category is done")).to_be_visible()
    with page.expect_navigation():
        press(page, "Enter")
    expect(heading).to_have_attribute("data-category", re.compile("^Batches"))


def test_the_catalogue_counts_filters_and_reaches_every_offer(site, open_page):
    [sure] = site.send_sure(1)
    offers = site.send([Offer(f"Wug{n}", None, "shop-b" if n else "shop-a", f"wug-{n}") for n in range(90)])
    page = open_page(path="catalogue")
    count, titles, seen = page.locator("#count"), page.locator("#results .title"), []
    expect(count).to_have_text("91 offers")
    seen += titles.all_inner_texts()
    follow(page, link(page, "Older offers"))
    seen += titles.all_inner_texts()
    page.get_by_role("button", name="Change", exact=True).last.focus()
    page.keyboard.press("j")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert sorted(seen + titles.all_inner_texts()) == sorted(offer.title for offer in [sure, *offers])
    follow(page, link(page, "Newest offers"))

    page.get_by_label("Store").select_option("shop-b")
    expect(count).to_have_text("89 offers")
    follow(page, link(page, "Older offers"))
    expect(count).to_have_text("89 offers")
    page.keyboard.press("/")
    page.keyboard.type("wug8")
    expect(count).to_have_text("11 offers")
    follow(page, link(page, "Clear"))
    page.get_by_label("Status").select_option("auto")
    expect(titles).to_have_text([sure.title])
    button(page, "Any category").click()
    search_for(page, site.answer(sure).path)
    expect(page).to_have_url(re.compile("path="))

    button(page, "^Change$").click()
    button(page, "Not a product").click()
    expect(button(page, "^Undo")).to_be_visible()
    assert site.standing() == [("editor-1", sure.title, "not_a_product")]
    button(page, "^Undo").click()
    expect(button(page, "^Change$")).to_be_visible()
    assert site.standing() == []


def test_a_lead_finds_one_editors_day_and_undoes_what_the_preview_showed(site, open_page):
    def label(name, editor, hour, action=""):
        time = int(datetime(2026, 3, 10, tzinfo=UTC).timestamp() + hour * 3600) * 1000
        return Label(
            Offer(name, None, "shop-a", name), site.paths[0], editor, time=time, id=name, action=action
        )

    day = [label(f"day-{n}", "editor-7", -8.5 + n / 2) for n in range(42)]  # in Tokyo it starts at -9
    day += [label(f"pair-{n}", "editor-7", 13, "pair") for n in range(2)]
    others = [label("eve", "editor-7", -10), label("morrow", "editor-7", 15), label("peer", "editor-8", 1)]
    site.publisher.publish(day + others)
    page = open_page("editor-9", "history", timezone_id="Asia/Tokyo")
    wait_until(lambda: page.reload() and page.get_by_role("link", name="editor-8").count())
    page.keyboard.press("/")
    page.get_by_label("Day").fill("2026-03-10")
    follow(page, button(page, "Show this day"))
    expect(page.locator("tbody tr").first).to_contain_text("10 Mar 2026, 10:00")
    follow(page, page.get_by_role("link", name="editor-7"))
    page.get_by_text("2 labels in one action").click()
    expect(page.get_by_text("pair-1")).to_be_visible()
    follow(page, link(page, "Earlier labels"))
    expect(page.locator("tbody .title")).to_have_text(["day-2", "day-1", "day-0"])
    follow(page, link(page, "Undo this day…"))
    follow(page, link(page, "Cancel"))
    follow(page, link(page, "Undo this day…"))
    expect(page.locator("#preview")).to_contain_text(
        re.compile("Undo 43 actions by editor-7.*44 labels", re.S)
    )
    assert site.actions() == []
    site.publisher.publish([label("unseen", "editor-7", 14)])
    follow(page, button(page, "Confirm"))
    [undo] = site.actions()
    assert (undo.editor, sorted(undo.retractions)) == ("editor-9", sorted(x.id for x in day))
    follow(page, link(page, "All days"))
    expect(page.get_by_role("button", name="Undo", exact=True)).to_have_count(3)
    follow(page, page.get_by_role("link", name="Everyone"))
    for key in "jjk":
        page.keyboard.press(key)
    page.keyboard.press("Enter")
    wait_until(lambda: site.actions()[-1].retractions == ("unseen",))


def test_each_change_of_the_taxonomy_is_previewed_and_then_stored(site, open_page):
    page = open_page(path="taxonomy")

    def change(name, target=None, browse=None):
        follow(page, page.get_by_role("link", name=name))
        if browse:
            with page.expect_navigation():
                button(page, "Search the taxonomy").click()
                search_for(page, browse)
        elif target:
            page.locator("[name=target]").fill(target)
            follow(page, button(page, "Preview"))
        follow(page, button(page, "Confirm"))

    change("Add categories", "Zoo > Cats\nZoo > Dogs\nZoo > Eels\nPark > Pond")
    follow(page, page.locator(".tree").get_by_role("link", name="Zoo"))
    change("Add below", "\n".join(f"Wide > N{n:03}" for n in range(160)))
    follow(page, page.get_by_role("link", name="10 more"))
    expect(page.locator(".tree")).to_contain_text("N159")
    with page.expect_navigation():
        button(page, "Find a category").click()
        search_for(page, "zoo cats")
    follow(page, link(page, "Retire"))
    follow(page, link(page, "Cancel"))
    change("Rename", "Lions")
    change("Move", browse="Park")
    change("Merge", browse="Zoo > Dogs")
    change("Split", "Dogs\nWolves")
    page.keyboard.press("j")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Zoo › Dogs")
    change("Retire")
    stored = [(a.change.operation, a.change.category, a.change.target) for a in site.actions()[2:]]
    assert stored == [
        ("rename", "Zoo > Cats", "Lions"),
        ("move", "Zoo > Lions", "Park"),
        ("merge", "Zoo > Cats", "Zoo > Dogs"),
        ("split", "Zoo > Dogs", ""),
        ("retire", "Zoo > Dogs", ""),
    ]
    follow(page, link(page, "0 offers"))
    expect(page).to_have_url(re.compile(r"catalogue\?path=Zoo"))
    page.go_back()
    follow(page, page.get_by_role("link", name="All categories"))
    expect(page.locator("main")).to_contain_text("Merge: Park › Lions → Zoo › Dogs")


def test_the_dashboard_links_to_a_stores_offers_and_to_confused_categories(site, open_page):
    offer, _ = site.send_doubtful(2)
    page = open_page()
    expect(title_on(page)).to_be_visible()
    press(page, "2")
    expect(page.locator("#decisions")).to_have_text("1")
    page.goto("dashboard")
    follow(page, link(page, offer.store))
    expect(page.get_by_label("Store")).to_have_value(offer.store)
    page.go_back()
    confused = page.locator("#confusions a").first
    path = confused.inner_text()
    follow(page, confused)
    expect(page.locator("h1")).to_have_text(path)


def test_any_title_gets_the_replicas_answer_with_the_words_behind_it(site, open_page):
    [offer] = site.send_sure(1)
    page = open_page(path="ask")
    page.get_by_label("Title").fill(offer.title)
    page.get_by_label("Price").fill(str(offer.price or ""))
    page.get_by_label("Store").fill(offer.store)
    follow(page, button(page, "^Ask"))
    expect(page.locator("#answer h2")).to_have_text(site.answer(offer).path.replace(">", "›"))
    assert page.locator(".clue.word").first.inner_text().casefold() in offer.title.casefold()
    page.keyboard.press("/")
    with page.expect_navigation():
        page.keyboard.type("qqqq\n")
    expect(page.locator("#answer")).to_contain_text("In review")
    assert site.actions() == []
