"""The pages Rules, Stores and Changing, and what cards say of rules, in Chromium."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from stream_topcat.records import (
    Alternative,
    Audited,
    AutoSwitch,
    Effect,
    Label,
    Offer,
    Reason,
    Retraction,
    Rule,
    Status,
    offer_key,
)
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.outputs import ReviewTask
from tests.support import wait_until
from tests.support.desk import press, search_for, title_on

pytestmark = pytest.mark.timeout(600)


def test_a_card_becomes_a_rule_that_is_previewed_named_exported_removed_and_applied(
    site, open_page, tmp_path
):
    path, other = site.paths[:2]
    site.publisher.publish([AutoSwitch(False)])  # or one label could settle the others
    offers = site.send_to_review(["Vapix <b>zzub", "Vapix qqop", "Vapix xxil"], "shop-r")
    site.publisher.publish([Label(offers[2], other, "editor-2")])
    wait_until(lambda: site.decided(offers[2]))
    page = open_page()
    title = title_on(page).inner_text()
    expect(page.locator("#advice")).to_contain_text("switched off")
    with page.expect_navigation():
        press(page, "r")
    expect(page.locator("main")).to_contain_text(f"From the offer “{title}”")
    expect(page.get_by_label("Has each of these words")).to_be_focused()
    page.get_by_label("Has each of these words").fill("vapix")
    page.get_by_label("Our category").fill("Nowhere")
    with page.expect_navigation():
        page.get_by_role("button", name="Preview").click()
    expect(page.locator("#tried")).to_contain_text("unknown category")
    page.locator("#browse").click()
    search_for(page, path)
    expect(page.get_by_label("Our category")).to_have_value(path)
    with page.expect_navigation():
        page.get_by_role("button", name="Preview").click()
    expect(page.locator("#tried")).to_contain_text("It matches 3 stored offers, and 2 would change")
    expect(page.locator("#sample")).to_contain_text("Vapix <b>zzub")
    expect(page.locator("#disagreeing")).to_contain_text("Vapix xxil")
    assert site.actions() == []

    page.get_by_role("button", name="Save this rule").click()
    row, words = page.locator("#list tr", has_text='"vapix"'), f'If the title has "vapix": file under {path}'
    expect(row).to_contain_text(re.compile(r"editor-1.*3 offers\s+prevails for 2", re.DOTALL))
    wait_until(lambda: [site.decided(offer) for offer in offers] == [path, path, other])
    wait_until(lambda: page.goto("catalogue") and page.get_by_role("link", name=words).count() == 2)
    page.goto(f"taxonomy?{urlencode({'path': path, 'operation': 'retire', 'target': ''})}")
    expect(page.locator("#lapsing")).to_have_text(words)
    page.go_back()
    with page.expect_navigation():
        page.get_by_role("link", name=words).first.click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    download.value.save_as(file := tmp_path / "rules.csv")
    row.get_by_role("button", name="Remove").click()
    with page.expect_navigation():
        page.get_by_role("button", name="Confirm").click()
    wait_until(lambda: not site.decided(offers[0]))

    (bad := tmp_path / "bad.csv").write_text("words,category\nkettle,Nowhere\n")
    page.locator("#file").set_input_files(bad)
    expect(page.get_by_role("alert")).to_contain_text("bad.csv: line 2: unknown category")
    file.write_bytes(file.read_bytes() + b"always_review,,qqqzzz\r\n")
    page.locator("#file").set_input_files(file)
    expect(page.locator("#question")).to_contain_text("2 new rules")
    with page.expect_navigation():
        page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#list tr", has_text="qqqzzz")).to_contain_text("Matches nothing")
    wait_until(lambda: site.decided(offers[0]) == path)

    file.write_text("effect,words\n")
    page.locator("#file").set_input_files(file)
    page.get_by_label("Also remove").check()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("No rules yet")).to_be_visible()


def test_a_card_names_the_rule_that_holds_it_and_the_audit_of_a_rule_hides_its_answer(site, open_page):
    path, [ruled] = site.paths[0], site.known(site.paths[7], 1)
    rules = (
        Rule(Effect.ALWAYS_REVIEW, brand="Holdix", id="holds"),
        Rule(category=path, store="shop-x", id="files"),
    )
    site.publisher.publish(rules)
    site.send([site.known(path, 1)[0]._replace(brand="Holdix")])
    page = open_page()
    expect(page.locator(".why")).to_have_text("A rule sends it to review")
    expect(page.locator(".card .rule")).to_have_text('Rule: If the brand is "Holdix": always review')

    audited, ruled = Audited(path, 1.0, Status.EDITOR), ruled._replace(store="shop-x")
    site.publisher.publish([ReviewTask(ruled, Reason.AUDIT, (Alternative(path, path, 1.0),), audited)])
    press(page, "s")
    expect(page.locator(".why")).to_contain_text("Audit")
    expect(page.locator(".card .rule")).to_have_count(0)
    expect(page.locator(f'[data-category="{path}"]')).to_be_visible()
    page.locator(f'[data-category="{site.paths[7]}"]').click()
    expect(page.locator("#decisions")).to_have_text("1")
    page.goto("rules?q=files")
    expect(page.locator("#list")).to_contain_text("0 of 1 audit right")
    site.publisher.write([Outgoing(site.settings.topics.review, offer_key("shop-x", ruled.offer_id), None)])
    site.publisher.publish(Retraction(rule.id) for rule in rules)


def test_a_store_is_shown_paused_resumed_and_purged(site, open_page):
    [offer], [kept] = site.send_sure(1), site.send_to_review(["Kept Wub"], "elsewhere")
    site.publisher.write([Outgoing(site.settings.topics.offers, b"broken-shop/1", b"rubbish")])
    page = open_page(path="stores")
    row, broken = (page.locator("tr", has_text=name) for name in (offer.store, "broken-shop"))
    expect(row).to_contain_text(re.compile(r"100% automatic.*just now.*No audits", re.DOTALL))
    expect(row.locator(".letters")).to_have_text("0")
    row.get_by_role("button", name="Pause").click()
    wait_until(lambda: site.answer(offer).reason is Reason.AUTO_OFF)
    row.get_by_role("button", name="Resume").click()
    wait_until(lambda: site.answer(offer).status is Status.AUTO)
    expect(row.get_by_role("button", name="Pause")).to_be_visible()
    expect(broken.locator(".letters")).to_have_text("1")

    with page.expect_navigation():
        row.get_by_role("link", name="Purge").click()
    expect(page.locator("#preview")).to_contain_text(f"Delist all 1 offer of {offer.store}?")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#toast")).to_have_text("Delisted 1 offer")
    wait_until(lambda: not site.prediction(offer))
    assert site.prediction(kept)


def test_a_group_of_strange_offers_gets_a_new_category(site, open_page):
    offers = [Offer(f"Hoverboard {letter * 4}", None, "shop-g", letter) for letter in "bcdfgh"]
    site.publisher.publish(ReviewTask(offer, Reason.FITS_NO_CATEGORY) for offer in offers)
    page = open_page(path="changing")
    wait_until(lambda: page.reload() and page.get_by_role("checkbox").count() == 6)
    causes = open_page(path="dashboard").locator("#causes")
    expect(causes).to_contain_text(re.compile(r"Fits no category\s+100%\s+Look for a missing category"))
    expect(page.locator(".group h3")).to_have_text("hoverboard 6 offers")
    page.get_by_label(offers[0].title).uncheck()
    page.get_by_role("button", name="Add a category").click()
    page.keyboard.type("Hoverboards")
    page.get_by_role("button", name="Add “Hoverboards”").click()
    expect(page.locator(".group")).to_contain_text("Saved 5 labels: Hoverboards")
    assert site.standing() == [("editor-1", offer.title, "Hoverboards") for offer in offers[1:]]
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_label(offers[0].title)).to_be_visible()
    assert site.standing() == []
    review = site.settings.topics.review
    site.publisher.write(Outgoing(review, offer_key(offer.store, offer.offer_id), None) for offer in offers)
