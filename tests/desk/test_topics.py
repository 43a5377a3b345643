"""The desk against the topics alone, as any other tool might write and read them."""

import json
import math
import re
from contextlib import closing
from html import unescape

import pytest

from stream_topcat.clock import now
from stream_topcat.desk.cache.database import Database
from stream_topcat.desk.cache.filler import Filler
from stream_topcat.desk.cache.mirror import TopicMirror, noted_offsets
from stream_topcat.desk.saving import Saver
from stream_topcat.errors import TopcatError
from stream_topcat.records import (
    Alternative,
    Answer,
    Audited,
    Entry,
    Label,
    Offer,
    Operation,
    Reason,
    Retraction,
    Source,
    Status,
    TaxonomyChange,
    offer_key,
)
from stream_topcat.stream.admin.trust_status import FEWEST_AUDITS
from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.learner import Learner
from stream_topcat.stream.outputs import Prediction, ReviewTask
from stream_topcat.stream.wire.codec import Codec
from tests.support import changed, wait_until
from tests.support.registry import RegistryServer

NAMES = ["Kettles", "Lamps", "Sofas", "Rugs", "Cups"]
GUESSES = tuple(Alternative(name, name, 0.5 / rank) for rank, name in enumerate(NAMES, 1))


@pytest.fixture(autouse=True)
def categories(publisher):
    publisher.publish([TaxonomyChange(Operation.LOAD, entries=tuple(map(Entry, NAMES)))])


@pytest.fixture
def log(settings, publisher):
    return lambda: [publisher.codec.event(m) for m in read_all(settings, settings.topics.labels)][1:]


@pytest.fixture
def predict(settings, publisher):
    def write(title, offer_id, status=Status.AUTO, store="shop-a"):
        offer = Offer(title or "", store=store, offer_id=offer_id)
        prediction = Prediction(offer, Answer("Kettles", "Kettles", 0.9, status), time=now())
        value = publisher.codec.encode(prediction) if title else None
        publisher.write([Outgoing(settings.topics.predictions, offer_key(store, offer_id), value)])

    return write


def task(title, offer_id="1", store="shop-a", reason=Reason.UNSURE, audited=None):
    return ReviewTask(Offer(title, 9.5, store, offer_id), reason, GUESSES, audited, opened_at=now())


def audits(right, wrong):
    answer = Audited("Kettles", 0.99, Status.AUTO)
    return [
        Label(Offer(f"kettle {n}", offer_id=str(n)), name, "editor-1", Source.AUDIT, now(), audited=answer)
        for n, name in enumerate(["Kettles"] * right + ["Lamps"] * wrong)
    ]


def test_a_decision_labels_each_store_once_and_hides_the_card_until_it_is_undone(publisher, sign_in, log):
    publisher.publish([task("Kettle"), task("Kettle", "2"), task("kettle", store="shop-b")])
    editor, other = sign_in(), sign_in("editor-2")
    decision = {"id": "a" * 16, "tickets": [editor.deal()[0]], "category": "Lamps"}
    other.call("decide", 410, **decision)
    editor.call("decide", 400, **decision | {"category": "Lmps"})
    assert (
        editor.call("decide", **decision)
        == editor.call("decide", **decision)
        == {"saved": decision["tickets"]}
    )
    [action] = log()
    assert (action.id, action.editor) == (decision["id"], "editor-1")
    assert sorted((x.offer.store, x.category) for x in action.labels) == [
        ("shop-a", "Lamps"),
        ("shop-b", "Lamps"),
    ]
    wait_until(lambda: other.call("deal").items() >= {"open": 0, "skipped": 0, "cards": []}.items())

    other.call("undo", action=action.id, editor="editor-1")
    assert [(x.retractions, x.editor) for x in log()[1:]] == [((action.id,), "editor-2")]
    assert "Settles 3 offers" in wait_until(lambda: other.call("deal")["cards"])[0]


def test_an_audit_hides_the_models_answer_and_its_label_carries_it(publisher, sign_in, log):
    answer = Audited("Kettles", 0.99, Status.AUTO)
    publisher.publish(task("Kettle", str(n), reason=Reason.AUDIT, audited=answer) for n in range(20))
    editor = sign_in()
    cards = [editor.deal() for _ in range(20)]
    assert len({re.search('data-category="(.*?)"', html)[1] for _, html in cards}) > 1
    assert not any(sign in html for _, html in cards for sign in ("%", "Enter", "clue", "first"))
    editor.call("decide", tickets=[cards[0][0]], category="Lamps")
    assert [(label.source, label.audited) for label in log()[0].labels] == [(Source.AUDIT, answer)]


def test_the_latest_changes_say_what_became_what_in_the_paths_of_their_time(publisher, sign_in):
    publisher.publish(
        [
            TaxonomyChange(Operation.RENAME, "Kettles", "Pots"),
            TaxonomyChange(Operation.MERGE, "Kettles", "Cups"),
            TaxonomyChange(Operation.SPLIT, "Cups", entries=(Entry("Mugs"), Entry("Bowls"))),
            TaxonomyChange(Operation.MOVE, "Mugs", "Kitchen"),
            TaxonomyChange(Operation.RETIRE, "Bowls"),
        ]
    )
    page = sign_in().page("/taxonomy").replace(" ,", ",")
    said = ["Rename: Kettles → Pots", "Merge: Pots → Cups", "Split: Cups → Mugs, Bowls", "Retire: Bowls"]
    assert [line for line in [*said, "Move: Mugs → Kitchen › Mugs"] if line not in page] == []


def test_an_undone_audit_comes_back_once_though_its_replica_has_closed_and_reopened_it(
    settings, publisher, sign_in, log
):
    audit = task("Kettle", reason=Reason.AUDIT, audited=Audited("Kettles", 0.99, Status.AUTO))
    publisher.publish([audit])
    editor, other = sign_in(), sign_in("editor-2")
    editor.call("decide", id="a" * 16, tickets=[editor.deal()[0]], category="Lamps")
    publisher.write([Outgoing(settings.topics.review, b"shop-a/1", None)])
    [card] = editor.call("undo", action="a" * 16, take_back=True)["cards"]
    publisher.publish([audit._replace(opened_at=audit.opened_at + 3_000), task("Toaster", "2")])
    wait_until(lambda: "2 open tasks" in other.page("/dashboard"))
    assert "Toaster" in wait_until(lambda: other.call("deal")["cards"])[0]
    assert other.call("deal")["cards"] == []
    editor.call("decide", tickets=re.findall(r'data-ticket="(\w+)"', card), category="Rugs")
    assert [label.category for action in log() for label in action.labels] == ["Lamps", "Rugs"]


def test_an_unticked_card_is_in_nobodys_batch_but_stays_in_review(publisher, running_desk):
    publisher.publish([task("Toaster"), task("Toaster", "2")])
    with running_desk() as sign_in:
        editor = sign_in()
        [card] = editor.call("deal-batch", category="Kettles")["cards"]
        unticked = re.findall(r'data-ticket="(\w+)"', card)
        editor.call("decide", id="a" * 16, tickets=[], unticked=unticked, category="Kettles")
    with running_desk() as sign_in:
        other = sign_in("editor-2")
        assert other.call("deal-batch", category="Kettles")["cards"] == []
        assert "No batch to confirm" in other.page("/batch")
        assert "Not in Kettles" in other.page("/history")
        other.call("release", tickets=[other.deal()[0]])
        other.call("undo", action="a" * 16, editor="editor-1")
        assert len(other.call("deal-batch", category="Kettles")["cards"]) == 1


def test_the_log_refuses_a_decision_that_another_tool_got_ahead_of(publisher, sign_in, monkeypatch):
    publisher.publish([kettle := task("Kettle")])
    editor, save = sign_in(), Saver.save

    def overtaken(saver, action):
        publisher.publish([Label(kettle.offer, "Rugs", "editor-2", time=now())])
        save(saver, action)

    monkeypatch.setattr(Saver, "save", overtaken)
    editor.call("decide", 400, tickets=[editor.deal()[0]], category="Lamps")
    assert "Rugs Decided" in editor.page("/ask", title="Kettle", store="shop-a")


def test_a_correction_does_not_overwrite_what_its_page_did_not_show(predict, sign_in, log):
    predict("Steel Kettle", "1")
    editor, other = sign_in(), sign_in("editor-2")
    shown = json.loads(unescape(re.search('data-shown="(.*?)"', editor.client.get("/catalogue").text)[1]))
    correction = {"store": "shop-a", "offer_id": "1", "shown": shown}
    other.call("correct", **correction, category="Rugs")
    other.call("correct", **correction, category="Cups")
    assert "has decided" in editor.call("correct", 410, **correction, category="Lamps")["error"]
    predict("Steel Sofa", "1")
    wait_until(lambda: "Steel Sofa" in other.page("/catalogue"))
    assert "title" in other.call("correct", 410, **correction, category="Lamps")["error"]
    assert [action.labels[0].category for action in log()] == ["Rugs", "Cups"]


def test_the_desk_closes_a_suspect_and_an_undo_reopens_it(settings, publisher, sign_in):
    suspect = task("Kettle", reason=Reason.SUSPECT)
    publisher.publish([Label(suspect.offer, "Rugs", source=Source.IMPORT)])
    publisher.write([Outgoing(settings.topics.review, b"%suspect/shop-a/1", publisher.codec.encode(suspect))])
    editor = sign_in()
    ticket, html = editor.deal()
    assert re.search(r"Labelled as</dt><dd><bdi>Rugs", html)
    editor.call("decide", id="a" * 16, tickets=[ticket], category="Kettles")
    editor.call("undo", action="a" * 16)
    assert [publisher.codec.review_task(m) for m in read_all(settings, settings.topics.review)] == [
        suspect,
        None,
        suspect,
    ]


def test_search_and_counts_follow_retitles_and_deletes_in_any_script(predict, sign_in):
    for number, title in enumerate(
        ["Crème Brûlée Torch", "不鏽鋼電熱水壺", "Old Name", "Gone", 'A "NEAR" OR*']
    ):
        predict(title, f"sku-{number}")
    editor = sign_in()
    predict("New Name", "sku-2", Status.REVIEW)
    predict(None, "sku-3")
    wait_until(lambda: "75.0% of 4 offers" in editor.page("/dashboard"))
    found = {"brulee cre": "Torch", "水壺": "不鏽鋼", "sku-2": "New Name", '"near" OR*': "NEAR"}
    for query, title in found.items():
        assert title in editor.page("/catalogue", q=query)
    for query in ["old", "gone", "壺水", '"', "\0("]:
        assert "No offer matches" in editor.page("/catalogue", q=query)
    assert "Torch" not in editor.page("/catalogue", state="review", path="Kettles", store="shop-a")
    assert re.findall("Torch|New Name", editor.page("/catalogue", q="sku", state="review")) == ["New Name"]
    assert re.findall("Torch|New Name", editor.page("/catalogue", q="sku", before=2)) == ["Torch"]


@pytest.mark.parametrize("harm", ["none", "cache deleted", "cache damaged", "snapshot deleted"])
def test_a_restart_shows_the_same_pages_whatever_became_of_the_cache(
    settings, publisher, predict, running_desk, harm
):
    labels = [Label(Offer(t, store="shop-a", offer_id=t), "Rugs", "editor-2", time=5, id=t) for t in "ab"]
    publisher.publish([task("a", "a"), task("b", "b"), *labels, Retraction("a")])
    predict("Steel Kettle", "1")
    pages = ["/history", "/catalogue", "/taxonomy"]
    with running_desk() as sign_in:
        before = [sign_in().page(page) for page in pages]
    [cache], [snapshot] = settings.state_dir.rglob("cache.sqlite"), settings.state_dir.rglob("*.snapshot")
    if harm == "cache damaged":
        cache.write_bytes(cache.read_bytes()[:9000])
    elif harm != "none":
        (cache if harm == "cache deleted" else snapshot).unlink()
    with running_desk() as sign_in:
        editor = sign_in()
        assert [editor.page(page) for page in pages] == before
        assert "Undone" in before[0]
        assert editor.call("deal")["open"] == 1
        editor.call("undo", action="b", editor="editor-2")
        wait_until(lambda: editor.call("deal")["open"] == 2)


@pytest.mark.parametrize("killed", [False, True])
def test_a_second_process_fills_a_large_cache_and_the_desk_goes_on_from_there(
    predict, running_desk, monkeypatch, killed
):
    start = Filler.__init__

    def started(filler, *arguments):
        start(filler, *arguments)
        if killed:
            filler.close()

    monkeypatch.setattr(Filler, "pays", lambda *_: True)
    monkeypatch.setattr(Filler, "__init__", started)
    predict("Steel Kettle", "1")
    with running_desk() as sign_in:
        editor = sign_in()
        assert "1 offer" in editor.page("/catalogue", q="steel")
        predict("Copper Kettle", "2")
        wait_until(lambda: "2 offers" in editor.page("/catalogue"))


def test_editors_can_work_while_the_model_is_still_learning(publisher, sign_in, log, monkeypatch):
    monkeypatch.setattr(Learner, "busy", True)
    monkeypatch.setattr(Learner, "fold_next", Learner.fold_unlearned)
    publisher.publish([task("Kettle"), task("Lamp", "2")])
    editor = sign_in()
    assert "is learning" in editor.page("/")
    editor.call("decide", tickets=[editor.deal()[0]], category="Kettles")
    assert len(log()) == 1
    monkeypatch.undo()
    wait_until(lambda: "is learning" not in editor.page("/"))
    editor.deal()
    assert editor.call("deal")["cards"] == []


def test_taxonomy_changes_carry_their_editor_and_pages_follow_them(predict, sign_in, log):
    predict("Steel Kettle", "1")
    editor = sign_in()
    preview = editor.page("/taxonomy", path="Kettles", operation="merge", target="Cups")
    assert "1 offer affected" in preview
    assert "Steel Kettle" in preview
    assert log() == []
    moved = editor.call("taxonomy", operation="move", path="Kettles", target="Kitchen")
    assert moved == {"id": "Kettles", "path": "Kitchen > Kettles"}
    assert [(action.change.operation, action.editor) for action in log()] == [(Operation.MOVE, "editor-1")]
    wait_until(lambda: "Kitchen › Kettles" in editor.page("/catalogue", path="Kitchen"))
    assert "Kitchen › Kettles" in editor.page("/taxonomy", path="Kettles")


def test_a_registry_outage_delays_tasks_and_loses_none(settings, tmp_path):
    with RegistryServer() as registry:
        settings = changed(settings, registry_url=registry.url)
        cache, topic = Database(tmp_path / "cache"), settings.topics.review
        cache.start_afresh()
        with (
            closing(cache),
            Publisher(settings) as publisher,
            TopicMirror(settings, topic, Codec(settings).review_task, cache) as mirror,
        ):
            publisher.publish([task("Kettle")])
            registry.outage = 503
            wait_until(lambda: mirror.changes() or mirror.stalled)
            assert (mirror.note_position(), mirror.caught_up) == (False, False)
            registry.outage = None
            assert list(wait_until(mirror.changes)) == [b"shop-a/1"]
            assert mirror.note_position()
            assert (noted_offsets(cache, topic), mirror.stalled) == ({0: 1}, "")


def test_precision_is_unverified_until_there_are_enough_audits(publisher, sign_in):
    labels = audits(right=FEWEST_AUDITS - 6, wrong=6)
    publisher.publish(labels[:-1])
    editor = sign_in()
    assert "Unverified" in editor.page("/dashboard")
    publisher.publish(labels[-1:])
    page = wait_until(lambda: "below target" in (page := editor.page("/dashboard")) and page)
    assert "80.0% below target" in page
    assert "interval is 62.7% to 90.5%" in page
    assert "Kettles Lamps 6" in page
    assert re.search(r"Kettles [\w ]+ 24 of 30 audits right, 63% to 90%", editor.page("/standings"))


def test_bad_records_and_requests_get_an_answer_and_stop_nothing(settings, publisher, running_desk, sign_in):
    publisher.write(Outgoing(topic, b"a/1", b"rubbish") for topic in settings.topics)
    odd = task("Kettle")._replace(suggestions=(Alternative("Gone", "Gone", math.nan),), opened_at=-(2**63))
    publisher.publish([odd, Label(Offer("Kettle", None, "shop-a", "1"), "Lmps", "editor-2")])
    editor = sign_in()
    assert "Kettle" in editor.deal()[1]
    assert "Refused: unknown category" in editor.page("/history", before="9" * 30)
    assert "All categories" in editor.page("/taxonomy", path="Nowhere", start="x")
    assert "1 open task" in editor.page("/dashboard")
    assert "tickets" in editor.call("decide", 400, tickets=7)["error"]
    assert (
        "delisted"
        in editor.call("correct", 410, store="shop-a", offer_id="9", shown=["", ""], category="Rugs")["error"]
    )
    assert "exists already" in editor.call("taxonomy", 400, operation="add", target="Rugs")["error"]
    with pytest.raises(TopcatError, match="another desk"), running_desk():
        pass


def test_nothing_is_shown_or_changed_without_a_name_or_from_another_site(sign_in):
    client = sign_in().client
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]
    assert client.get("/", headers={"Host": "other.example"}).status_code == 403
    assert client.post("/api/deal", headers={"Origin": "http://other.example"}).status_code == 403
    assert client.post("/api/deal", headers={"Origin": "http://localhost"}).status_code == 415
    client.post("/sign-out", headers={"Origin": "http://localhost"})
    assert client.get("/history").location == "./sign-in"
    assert client.get("/api/categories").status_code == 401
    assert client.get("/readyz", headers={"Host": "192.0.2.7"}).status_code == 200
