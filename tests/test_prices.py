import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_topcat.prices import parse_price


@pytest.mark.parametrize(
    ("text", "amount", "currency"),
    [
        ("15.00 USD", 15, "USD"),
        ("1.299,00 €", 1299, "EUR"),
        ("R$ 1.299", 1299, "BRL"),
        ("$1,299.50", 1299.5, "$"),
        ("1\u202f299,5 zł", 1299.5, "PLN"),
        ("CHF 1’299.–", 1299, "CHF"),
        ("₹1,29,999", 129999, "INR"),
        ("Rs. 499", 499, "Rs"),
        ("12,-", 12, ""),
        ("1.250 KWD", 1.25, "KWD"),
        ("1,299", 1299, ""),
        ("1.000.000", 1e6, ""),
        ("259.0000", 259, ""),
        ("1299.000", 1299, ""),
        ("0,299", 0.299, ""),
        ("$.99", 0.99, "$"),
        ("1.2995E+3", 1299.5, ""),
        ("１２．５", 12.5, ""),
    ],
)
def test_a_price_reads_as_people_write_it(text, amount, currency):
    assert parse_price(text) == (amount, currency)


@pytest.mark.parametrize(
    "text",
    ["", "n/a", "NaN", "inf", "1e999", "-5", "$-5", "10-20", "2 for $5", "20%", "1.2.3", "1 2", "9" * 400],
)
def test_anything_but_one_amount_is_unreadable(text):
    assert parse_price(text) is None


def test_a_bare_number_that_reads_two_ways_needs_the_decimal_mark():
    assert parse_price("1.299") is None
    assert parse_price("1.299", ".").amount == 1.299
    assert parse_price("1.299", ",").amount == 1299
    assert parse_price("12.50", ",") is None


@settings(derandomize=True, deadline=None)
@given(
    st.integers(0, 10**11),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "€{}", "{} USD"]),
)
def test_any_amount_survives_any_usual_spelling(cents, marks, form):
    text = form.format(f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks)))
    assert parse_price(text).amount == cents / 100
