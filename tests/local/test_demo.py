import re
import urllib.request

import psutil
import pytest

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.reader import Feed
from stream_topcat.local.demo import scenario
from stream_topcat.local.demo.screen import Screen
from stream_topcat.local.services import start_command
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import Answer, Offer, Status
from stream_topcat.settings import Settings
from stream_topcat.stream.outputs import Prediction
from tests.support import alive, wait_until


def feed_of(tmp_path, rows):
    (tmp_path / "offers.csv").write_text("\n".join(["title,category", *rows]))
    return Feed(tmp_path / "offers.csv")


def test_the_demo_shows_accuracy_fall_and_recover_serves_the_desk_and_leaves_nothing(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    users_own = Settings(create_topics=False, target_precision=0.5)
    demo = start_command(users_own, tmp_path / "log", "demo", "--offers", "5000", "--keep-running")
    try:
        wait_until(lambda: "Ctrl-C" in demo.output() or demo.poll(), demo.output, timeout=280)
        output = demo.output()
        assert demo.poll() is None, output
        family = psutil.Process(demo.pid).children(recursive=True)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(re.search(r"desk is at (\S+)", output)[1]) as page:
            assert b"<html" in page.read()
    finally:
        status = demo.stop()

    assert status == 0
    wait_until(lambda: not any(map(alive, family)), "the demo's processes to end")
    assert not list(scratch.iterdir())
    assert "synthetic" in output
    assert "The target is 0.95" in output
    assert "\x1b" not in output
    assert re.search(r"5,000 offers: [1-9][\d,]* auto, [1-9][\d,]* review", output)
    assert 0.8 < float(re.search(r"Held-out accuracy: (\S+)", output)[1]) < 0.99
    before, fallen, *_, recovered = map(float, re.findall(r"(?:before|after) .* (\d\.\d{3})", output))
    assert int(re.search(r"Held back for an editor: (\d+) of 300", output)[1]) >= 285
    assert fallen < before - 0.2
    assert recovered > fallen + 0.15


def test_a_file_is_held_out_by_its_split_column(tmp_path):
    SyntheticOffers().write_csv(tmp_path / "offers.csv", 100)
    played = scenario.from_feed(Feed(tmp_path / "offers.csv"), None)
    assert {offer.title for offer, _ in played.held_out} == {
        offer.title for offer, _ in list(SyntheticOffers().labelled(100))[4::5]
    }
    assert len(played.history) == 80


def test_without_one_equal_titles_stay_together_and_every_offer_gets_an_id(tmp_path):
    rows = [f"{name} {number},Tools" for number in range(200) for name in ("Saw", "SAW")]
    _, history, held_out = scenario.from_feed(feed_of(tmp_path, rows), None)
    assert 40 < len(held_out) < 120
    assert not {o.title.lower() for o, _ in history} & {o.title.lower() for o, _ in held_out}
    assert len({offer.offer_id for offer, _ in history + held_out}) == 400


def test_a_file_too_small_to_divide_is_refused(tmp_path):
    with pytest.raises(TopcatError, match="rows to learn from and rows to hold out"):
        scenario.from_feed(feed_of(tmp_path, ["Saw,Tools"]), None)


def test_the_split_divides_a_category_most_evenly_or_is_skipped():
    offers = [(Offer(f"steel {'hammer' if n < 5 else f'item{n}'}"), "Tools") for n in range(11)]
    split = scenario.choose_split(offers)
    assert [split.refile(*pair) for pair in offers] == ["Tools II"] * 5 + ["Tools"] * 6
    assert scenario.choose_split(offers[:7]) is None


def test_a_title_has_no_power_over_the_terminal(capsys):
    with Screen() as screen:
        screen.samples([Prediction(Offer("[/red] \x1b[2J saw"), Answer("a", "[b]Tools", 1, Status.AUTO))])
    output = capsys.readouterr().out
    assert "[/red]" in output
    assert "[b]Tools" in output
    assert "\x1b" not in output
