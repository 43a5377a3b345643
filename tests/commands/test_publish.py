import pytest

from stream_topcat.local.process import free_port
from stream_topcat.model.shuffle import shuffled
from stream_topcat.records import Offer, Source
from tests.support.wire import events_in, offers_in

HISTORY = "id,title,price,store,category\n" + "".join(
    f"{n},Tea {n},1.5,shop-a,Kind {n // 10}\n" for n in range(30)
)


def test_send_publishes_the_good_rows_and_names_the_line_of_each_bad_one(cli, settings, file):
    rows = f"id,title,price,link\n1,Tea,2.50,\n2,,1,\n3,Long link,1,http://{'x' * 8_000}\n4,Coffee,,\n"
    result = cli("send", file(rows), "--store", "shop-a")
    assert offers_in(settings) == [Offer("Tea", 2.5, "shop-a", "1"), Offer("Coffee", None, "shop-a", "4")]
    assert "Sent 2 offers" in result.stdout
    assert "line 3: the title is empty" in result.stderr
    assert "line 4: url is longer" in result.stderr


def test_import_uses_the_models_shuffle_and_writes_nothing_the_second_time(cli, settings, file):
    assert "Imported 30 labels" in cli("import", file(HISTORY)).stdout
    cli("import", file(HISTORY, "renamed.csv"))
    labels = events_in(settings)
    assert [int(label.offer.offer_id) for label in labels] == list(shuffled(30))
    assert {(label.source, label.editor) for label in labels} == {(Source.IMPORT, "import:rows.csv")}


def test_import_reports_a_typo_once_a_taxonomy_is_loaded_and_keeps_it_out_of_the_log(cli, settings, file):
    cli("taxonomy", "apply", file("Drinks > Tea\n", "tree.txt"))
    result = cli("import", file("title,category\nSencha,Drinks > Tea\nAssam,Drinks > Tae\n"))
    assert "line 3: unknown category 'Drinks > Tae'" in result.stderr
    assert [label.offer.title for label in events_in(settings)[1:]] == ["Sencha"]
    assert cli("import", file("title,category\nAssam,Tae\n"), check=False).exit_code == 1


@pytest.mark.parametrize(
    "command",
    [
        "send FILE",
        "import FILE",
        "taxonomy show",
        "taxonomy refused",
        "send FILE --full",
        "rule list",
        "store pause x",
        "store purge x --yes",
        "retract x",
        "auto off",
        "export labels OUT",
        "export predictions",
        "restore FILE",
        "dead-letters list",
        "dead-letters replay",
        "check",
        "status",
    ],
)
def test_an_unreachable_broker_gives_one_message(cli, file, tmp_path, command):
    address, paths = f"127.0.0.1:{free_port()}", {"FILE": file(HISTORY), "OUT": tmp_path / "out.avro"}
    arguments = [paths.get(word, word) for word in command.split()]
    result = cli(*arguments, check=False, bootstrap_servers=address, timeout_seconds=0.2)
    assert result.exit_code == 1
    [line] = result.output.splitlines()
    assert line.startswith(f"Error: cannot reach Kafka at {address}")
    assert list(tmp_path.iterdir()) == [paths["FILE"]]
