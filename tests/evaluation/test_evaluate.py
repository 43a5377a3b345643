import json
import subprocess
import sys

import pytest

from stream_topcat import Offer
from stream_topcat.evaluation import compare
from stream_topcat.evaluation.labelled import Fold, Labelled, own_folds, title_folds, validation_fold
from stream_topcat.evaluation.systems import GROUPS, choose
from tests.support import run_cli

PLAIN = [(f"{word} {n}", word.title()) for n in range(10) for word in ("apple", "hammer")]


def evaluated(*arguments):
    return json.loads(run_cli("evaluate", *arguments, "--json").stdout)


def refusal(*arguments):
    result = run_cli("evaluate", *arguments, check=False)
    assert result.exit_code
    return result.stderr


@pytest.mark.parametrize("name", GROUPS["all"])
def test_each_system_learns_and_fills_its_progress_bar(name, data):
    data, steps = data.take(range(600)), []
    summary = compare.evaluate(choose([name])[0], data, own_folds(data), steps.append).summary(0.95)
    assert summary["micro_f1"] > 0.45  # guessing gets about 0.1
    assert sum(steps) == compare.progress_total(own_folds(data))


@pytest.mark.parametrize("name", GROUPS["all"])
def test_each_system_takes_a_few_odd_titles(name):
    titles = ["a|b:c 'x", "__label__1", "!!!", "手机壳", "line\nbreak", "чай", "???", "new", "__label__0 |"]
    offers = [
        Offer(title, price, "a b|c") for title, price in zip(titles, [0.0, None, 1e12] * 3, strict=True)
    ]
    data = Labelled(offers, ["A", "B > b"] * 4 + ["C"], [""] * 9)
    result = compare.evaluate(choose([name])[0], data, [Fold([0, 1, 2, 3, 4, 5], [6, 7, 8])])
    assert set(result.guesses.categories) <= {"A", "B > b"}
    assert json.dumps(result.summary(0.95), allow_nan=False)


def test_the_default_is_our_model_on_the_rows_marked_test(labelled_file, data):
    [result] = evaluated(labelled_file)
    assert (result["system"], result["folds"]) == ("topcat", 1)
    assert result["offers"] == data.splits.count("test")
    assert result["accuracy_by_level"][0] >= result["accuracy_by_level"][-1] == result["micro_f1"] > 0.75


def test_a_file_without_a_split_column_is_scored_whole_in_five_folds(write):
    [result] = evaluated(write("title,category", PLAIN), "--system", "mnb")
    assert (result["folds"], result["offers"], result["micro_f1"]) == (5, 20, 1)


def test_equal_titles_fall_in_one_fold():
    titles = [title for n in range(20) for title in (f"Café {n}", f"CAFE  {n}")]
    folds = title_folds(Labelled([Offer(title) for title in titles], ["A"] * 40, [""] * 40))
    assert sorted(row for fold in folds for row in fold.test) == list(range(40))
    assert all(row ^ 1 in fold.test and row not in fold.train for fold in folds for row in fold.test)


def test_validation_never_touches_the_test_rows(data):
    [fold] = own_folds(data)
    inner = validation_fold(data, fold)
    assert sorted(inner.train + inner.test) == fold.train


def test_systems_are_repeated_listed_grouped_and_given_settings(write):
    results = evaluated(
        write("title,category", PLAIN), "--system", "knn:k=1,cfc", "--system", "alphas", "mnb"
    )
    assert [result["system"] for result in results] == ["knn:k=1", "cfc", *GROUPS["alphas"], "mnb"]
    assert results[0]["settings"] == {"k": 1}
    assert results[0]["calibration_error"] is None


def test_the_table_has_a_whole_line_for_each_system(write):
    lines = run_cli("evaluate", write("title,category", PLAIN), "--system", "mnb").stdout.splitlines()
    assert ["mnb", "1.000", "1.000", "1.000"] in [line.split()[:4] for line in lines]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--system", "bert"], "unknown system 'bert'; choose from topcat,"),
        (["--system", "svm:k=1"], "svm has no setting 'k'; it has c"),
        (["--system", "knn:k=0.5"], "k must be a positive whole number"),
        (["--folds", "50"], "at least 50 different titles"),
        (["--report", "rows.csv"], "must end in .html"),
        (["--report", "nowhere/page.html"], "there is no folder nowhere"),
    ],
)
def test_a_wrong_request_is_explained(write, arguments, message):
    assert message in refusal(write("title,category", PLAIN), *arguments)


def test_a_file_that_cannot_be_evaluated_is_explained(write):
    assert "holds 'train'" in refusal(write("title,category,split", [(*row, "train") for row in PLAIN]))
    assert "single category" in refusal(write("title,category", PLAIN[::2]))
    assert "no labelled row" in refusal(write("title,category", []))


def test_without_the_extra_our_systems_run_and_a_peer_gives_the_install_command(write, tmp_path):
    path, page = write("title,category", PLAIN), tmp_path / "page.html"
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["sklearn", "vowpalwabbit", "fasttext"]))
from stream_topcat.cli import main
main(["evaluate", {str(path)!r}, "--report", {str(page)!r}], standalone_mode=False)
main(["evaluate", {str(path)!r}, "--system", "svm"])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert page.exists(), result.stderr
    assert result.returncode == 1
    assert "pip install '.[baselines]'" in result.stderr
    assert "Traceback" not in result.stderr
