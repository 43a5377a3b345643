import csv
import io

from stream_topcat.records import (
    Action,
    Label,
    Offer,
    Operation,
    Reason,
    Retraction,
    Source,
    TaxonomyChange,
    label_id,
)
from stream_topcat.stream.kafka.publisher import Publisher
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.wire.codec import Codec
from tests.support import run_cli


def listed(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def imported(word, number, category):
    return Label(Offer(f"{word} {number}", None, "shop-a", str(number)), category, source=Source.IMPORT)


def publish(settings, events):
    ensure_topics(settings)
    right = [
        imported(word, n, word.title())
        for word, start in (("apple", 0), ("saw", 100))
        for n in range(start, start + 40)
    ]
    with Publisher(settings) as publisher:
        publisher.publish(right + events)


def test_most_planted_mistakes_are_in_the_top_twentieth(data, write):
    names = sorted(set(data.categories))
    rows = [
        (row, offer.title, category if row % 20 else names[names.index(category) - 1])
        for row, (offer, category) in enumerate(zip(data.offers, data.categories, strict=True))
    ]
    found = listed(run_cli("suspects", write("id,title,category", rows)))
    planted = [row for row in found if int(row["id"]) % 20 == 0]
    assert len(found) == 75
    assert len(planted) >= 0.6 * 75
    assert sum(row["suggested"] == data.categories[int(row["id"])] for row in planted) >= 0.9 * len(planted)
    assert found == sorted(found, key=lambda row: -float(row["doubt"]))


def test_a_repeated_mistake_does_not_vouch_for_itself(write):
    rows = [(f"{word} {n}", word) for n in range(40) for word in ("apple", "saw")] + [
        ("=red apple", "saw")
    ] * 4
    found = listed(run_cli("suspects", write("title,category", rows), "--top", "3"))
    assert [(row["title"], row["suggested"]) for row in found] == [("'=red apple", "apple")] * 3


def test_only_labels_that_stand_unconfirmed_in_the_log_are_suspected(cli, settings):
    standing, corrected, retracted, confirmed = (imported("apple", n, "Saw") for n in range(200, 204))
    later = [
        Label(corrected.offer, "Apple", "editor-1"),
        Retraction(label_id(retracted)),
        Label(confirmed.offer, "Saw", "editor-1"),
        TaxonomyChange(Operation.RENAME, "Saw", "Tools"),
    ]
    publish(settings, [standing, standing, corrected, retracted, confirmed, *later])
    found = listed(cli("suspects", "--top", "100%"))
    assert [(row["id"], row["category"], row["suggested"]) for row in found] == [("200", "Tools", "Apple")]


def test_labels_in_actions_are_suspected_unless_they_came_in_bulk(cli, settings):
    single, bulk, undone, redone, confirmed = (imported("apple", n, "Saw") for n in range(200, 205))

    def action(id_, label, **fields):
        return Action(id_, "editor-1", labels=(Label(label.offer, "Saw"),), **fields)

    done = [action("a", single), action("b", bulk, bulk=True), action("c", undone), action("d", redone)]
    later = [Action("e", retractions=("c", "d")), action("f", redone), confirmed, action("g", confirmed)]
    publish(settings, done + later)
    assert sorted(row["id"] for row in listed(cli("suspects", "--top", "100%"))) == ["200", "203"]


def test_suspects_are_sent_to_review_with_both_categories(cli, settings):
    publish(settings, [imported("apple", 200, "Saw"), TaxonomyChange(Operation.RENAME, "Saw", "Tools")])
    assert "Review tasks opened: 1." in cli("suspects", "--send").stderr
    with Reader(settings, settings.topics.review) as reader:
        [message] = [message for batch in reader.drain() for message in batch]
    task = Codec(settings).review_task(message)
    assert (message.key(), task.reason) == (b"%suspect/shop-a/200", Reason.SUSPECT)
    assert [choice[:2] for choice in task.suggestions] == [("Apple", "Apple"), ("Saw", "Tools")]


def test_an_empty_log_and_a_wrong_limit_are_explained(cli):
    assert "holds no label" in cli("suspects", check=False).stderr
    assert "such as 5%" in cli("suspects", "--top", "many", check=False).stderr
