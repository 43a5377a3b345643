import csv
import io
import json
import subprocess
import sys

import pytest
from pyarrow import parquet

from stream_topcat import Model
from stream_topcat.local.synthetic import SyntheticOffers
from tests.support import run_cli

SYNTHETIC = SyntheticOffers(categories=6)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    SYNTHETIC.write_csv(path := tmp_path_factory.mktemp("offline") / "labelled.csv", 600)
    return path


@pytest.fixture(scope="module")
def model(labelled):
    run_cli("train", labelled, "--model", path := labelled.with_name("model"), "--split", "train")
    return path


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_predict_answers_unseen_rows_in_input_order(labelled, model):
    rows = table(run_cli("predict", labelled, "--model", model, "--split", "test").stdout)
    truth = [row for row in table(labelled.read_text()) if row["split"] == "test"]
    assert [(row["id"], row["title"]) for row in rows] == [(row["id"], row["title"]) for row in truth]
    assert sum(a["category"] == b["category"] for a, b in zip(rows, truth, strict=True)) > 0.75 * len(rows)
    assert all(0 <= float(row["confidence"]) <= 1 and row["status"] in ("auto", "review") for row in rows)


def test_predict_keeps_formulas_as_text_and_reports_on_stderr(model):
    feed = "id,title,price\n@1,=1+1,cheap\n2,,5\n3,Mug,5\n"
    result = run_cli("predict", "-", "--model", model, input=feed)
    cells = [(row["id"], row["title"], row["price"]) for row in table(result.stdout)]
    assert cells == [("'@1", "'=1+1", ""), ("3", "Mug", "5.0")]
    assert "line 3: the title is empty" in result.stderr and "'cheap' on line 2" in result.stderr


@pytest.mark.parametrize("feed", ["id,Titel\n1,Tasse\n", "id,title\n1,\n"])
def test_a_file_with_no_usable_row_fails(model, feed):
    result = run_cli("predict", "-", "--model", model, input=feed, check=False)
    assert result.exit_code == 1 and not table(result.stdout)


@pytest.mark.parametrize("damage", [None, lambda data: b"", lambda data: data[: len(data) // 2]])
def test_a_missing_or_damaged_model_gives_one_message(labelled, model, tmp_path, damage):
    if damage:
        (tmp_path / "bad").write_bytes(damage(model.read_bytes()))
    result = run_cli("predict", labelled, "--model", tmp_path / "bad", check=False)
    [message] = result.output.splitlines()
    assert result.exit_code == 1 and str(tmp_path / "bad") in message


def test_train_with_a_taxonomy_leaves_out_a_typo(tmp_path):
    (tmp_path / "taxonomy.txt").write_text("1 - Mugs\n2 - Hats\n")
    options = ("--model", tmp_path / "model", "--taxonomy", tmp_path / "taxonomy.txt", "--formula", "paper")
    result = run_cli("train", "-", *options, input="title,category\nBlue mug,Mugs\nSun hat,2\nCup,Mugz\n")
    model = Model.load(tmp_path / "model")
    assert "line 4: unknown category 'Mugz'" in result.stderr
    assert (model.label_counts(), model.options["formula"]) == ({"1": 1, "2": 1}, "paper")


def test_train_never_replaces_its_own_input(labelled):
    before = labelled.read_bytes()
    assert run_cli("train", labelled, "--model", labelled, check=False).exit_code == 1
    assert labelled.read_bytes() == before


def test_explain_weighs_each_word_and_the_price(model):
    offer, path = next(SYNTHETIC.labelled(1))
    shown = run_cli("explain", offer.title, "--price", 20, "--category", path, "--model", model).stdout
    weights = shown.partition(f"For and against {path}:")[2].lower()
    assert "price" in weights and offer.title.split()[0].lower() in weights


def test_predict_writes_the_same_answers_in_each_format(model, tmp_path):
    def predict(*options):
        return run_cli("predict", "-", "--model", model, *options, input="id,title\n007,=Mug\n").stdout

    answer = json.loads(predict("--format", "jsonl"))
    assert (answer["id"], answer["title"], answer["price"]) == ("007", "=Mug", None)
    assert predict("--output", tmp_path / "answers.parquet") == ""
    assert parquet.read_table(tmp_path / "answers.parquet").to_pylist() == [answer]
    predict("--output", tmp_path / "answers.csv")
    assert table((tmp_path / "answers.csv").read_text())[0]["category"] == answer["category"]


@pytest.mark.parametrize(
    ("options", "exit_code", "message"),
    [
        (["--split", "tset"], 1, "no row has the split 'tset'; it has 'test'"),
        (["--output", "absent/answers.csv"], 1, "there is no folder absent"),
        (["--output", "answers.xlsx"], 0, "answers.xlsx will hold plain CSV"),
    ],
)
def test_predict_names_a_slip(model, tmp_path, monkeypatch, options, exit_code, message):
    monkeypatch.chdir(tmp_path)
    result = run_cli("predict", "-", "--model", model, *options, input="title,split\nMug,test\n", check=False)
    assert (result.exit_code, result.stdout) == (exit_code, "") and message in result.stderr


def test_predict_never_replaces_its_own_input(labelled, model):
    result = run_cli("predict", labelled, "--model", model, "--output", labelled, check=False)
    assert result.exit_code == 1 and "would replace" in result.stderr


WOOCOMMERCE = (
    'ID,Type,Name,Regular price,Categories\n1,simple,Mug,5,"Home, Home > Mugs"\n1,simple,Cup,ask,Cups\n'
)


def test_inspect_shows_how_a_file_is_read(tmp_path):
    result = run_cli("inspect", "-", "--labels", input=WOOCOMMERCE)
    shown = " ".join(result.stdout.split())
    for expected in ("CSV", "WooCommerce", "price Regular price", "2 Mug id: 1, price: 5", "1 Home > Mugs"):
        assert expected in shown
    assert "'ask' on line 3" in result.stderr and "1, on line 3 (as 2)" in result.stderr


def test_train_says_how_it_reads_the_file(tmp_path):
    result = run_cli("train", "-", "--model", tmp_path / "model", input=WOOCOMMERCE)
    assert "as CSV from WooCommerce: title=Name, id=ID, category=Categories" in result.stderr


def test_plain_csv_imports_no_other_formats_library(labelled):
    script = (
        "import sys; from stream_topcat.feeds.reader import Feed; list(Feed(sys.argv[1]).offers());"
        "print({'pyarrow', 'openpyxl', 'xlrd', 'ijson', 'fastavro', 'price_parser', 'numpy'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, labelled], text=True).strip() == "set()"
