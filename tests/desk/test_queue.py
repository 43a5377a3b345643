import pytest

from stream_topcat.desk.cache.database import Database
from stream_topcat.desk.cache.tasks import Tasks, TaskState
from stream_topcat.desk.queue.dealer import LEASE_SECONDS, Dealer
from stream_topcat.records import Alternative, Offer, Reason
from stream_topcat.stream.outputs import ReviewTask


class Queue:
    def __init__(self, path):
        self.database, self.time, self.keys = Database(path), 0.0, []
        self.database.start_afresh()
        self.tasks = Tasks(self.database)
        self.dealer = Dealer(self.tasks, audit_share=0.1, clock=lambda: self.time)

    def open(self, *titles, store="shop-a", reason=Reason.UNSURE):
        guess = (Alternative("Kettles", "Kettles", 0.5),)
        tasks = [ReviewTask(Offer(title, store=store), reason, guess) for title in titles]
        keys = [b"%d" % number for number in range(len(self.keys), len(self.keys) + len(tasks))]
        self.keys += keys
        self.write(dict(zip(keys, tasks, strict=True)))

    def write(self, tasks):
        self.dealer.refresh(self.tasks.store(tasks, lambda opened: [TaskState()] * len(opened)))

    def deal(self, count=1000, editor="editor-1"):
        leases = (self.dealer.deal(editor) for _ in range(count))
        return [lease for lease in leases if lease]


@pytest.fixture
def queue(tmp_path):
    queue = Queue(tmp_path / "cache")
    yield queue
    queue.database.close()


def titles(leases):
    return [lease.groups[0].task.offer.title for lease in leases]


def unrelated(count, stem="w"):
    return [f"{stem}{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(count)]


def test_equal_titles_are_one_card_with_a_label_for_each_store_and_spelling(queue):
    queue.open("Steel Kettle", "Steel Kettle", "STEEL  kettle")
    queue.open("Steel Kettle", store="shop-b")
    [lease] = queue.deal()
    assert (lease.offers, len(lease.groups)) == (4, 3)


def test_titles_without_words_stay_apart(queue):
    queue.open("???", "!!!")
    assert sorted(titles(queue.deal())) == ["!!!", "???"]


def test_cards_that_settle_more_offers_come_first(queue):
    queue.open("lamp", *["sofa"] * 3, *["kettle"] * 9)
    assert titles(queue.deal()) == ["kettle", "sofa", "lamp"]


def test_a_title_that_resembles_many_comes_before_those_that_resemble_none(queue):
    queue.open(*unrelated(30), *(f"acme steel kettle {word}" for word in unrelated(30, "x")))
    assert titles(queue.deal(1))[0].startswith("acme steel kettle")


def test_floods_do_not_bury_a_small_store(queue):
    queue.open(*unrelated(100, "a") * 5, store="shop-a")
    queue.open(*unrelated(100, "b") * 5, store="shop-b")
    queue.open("lamp", "sofa", store="shop-c")
    assert {"lamp", "sofa"} <= set(titles(queue.deal(20)))


def test_no_card_is_with_two_editors_in_review_or_batches(queue):
    queue.open(*unrelated(40))
    queue.open(*unrelated(4, "audit"), reason=Reason.AUDIT)
    leases = queue.deal(12) + queue.dealer.deal_batch("editor-2", "Kettles", 20)
    queue.dealer.refresh([lease.card for lease in leases])
    leases += queue.deal(editor="editor-3")
    assert len(leases) == len({lease.card for lease in leases}) == 44


def test_a_card_goes_back_when_its_lease_lapses_but_not_while_it_is_renewed(queue):
    queue.open("lamp", "sofa")
    kept, left = queue.deal()
    queue.time = LEASE_SECONDS - 1
    queue.dealer.renew("editor-1", [kept.ticket])
    assert queue.dealer.renew("editor-2", [left.ticket]) == []
    queue.time = LEASE_SECONDS + 1
    assert titles(queue.deal(editor="editor-2")) == titles([left])
    assert queue.dealer.renew("editor-1", [kept.ticket, left.ticket]) == [kept]


def test_a_restarted_desk_honours_a_ticket_only_while_its_card_is_free_and_as_it_was_shown(queue):
    queue.open("lamp", "sofa", "rug")
    tickets = {lease.groups[0].task.offer.title: lease.ticket for lease in queue.deal()}
    queue.dealer = Dealer(queue.tasks, audit_share=0)
    queue.open("sofa", store="shop-b")
    queue.open("rug", "rug", "rug")
    assert titles(queue.deal(1, "editor-2")) == ["rug"]
    assert queue.dealer.renew("editor-1", ["rubbish", "1_2", "-1_0_0_0_0_0"]) == []
    assert titles(queue.dealer.renew("editor-1", list(tickets.values()))) == ["lamp"]
    queue.dealer.release("editor-1", [tickets["lamp"]])
    assert queue.dealer.renew("editor-1", [tickets["lamp"]]) == []


def test_a_skipped_card_goes_to_others_until_it_is_asked_for_again(queue):
    queue.open("lamp")
    queue.dealer.release("editor-1", [queue.deal()[0].ticket], skip=True)
    assert (queue.deal(), queue.dealer.skipped("editor-1")) == ([], 1)
    queue.dealer.release("editor-2", [queue.deal(editor="editor-2")[0].ticket])
    queue.dealer.unskip("editor-1")
    assert titles(queue.deal()) == ["lamp"]


def test_a_closed_task_is_not_dealt(queue):
    queue.open("lamp", "sofa")
    queue.write({queue.keys[0]: None})
    assert titles(queue.deal()) == ["sofa"]


def test_audits_come_at_a_steady_share_and_shuffled(queue):
    audits = unrelated(50, "audit")
    queue.open(*unrelated(200))
    queue.open(*audits, reason=Reason.AUDIT)
    dealt = titles(queue.deal(100))
    assert [place for place, title in enumerate(dealt) if title in audits] == list(range(9, 100, 10))
    assert dealt[9::10] != sorted(dealt[9::10])


@pytest.mark.parametrize(("share", "expected"), [(0.1, 40), (1, 50), (0, 0)])
def test_four_cards_in_five_are_audits_while_they_are_wanted_unless_they_are_off(queue, share, expected):
    queue.dealer, audits = Dealer(queue.tasks, share), unrelated(60, "audit")
    queue.open(*unrelated(60))
    queue.open(*audits, reason=Reason.AUDIT)
    dealt = titles(queue.dealer.deal("editor-1", audits_wanted=True) for _ in range(50))
    assert len(set(dealt) & set(audits)) == expected
