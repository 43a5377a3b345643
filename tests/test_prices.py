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
        ("₹2.5 lakh", 250_000, "INR"),
        ("$1.1k", 1100, "$"),
        ("4万円", 40_000, "円"),
        ("5만원", 50_000, "원"),
        ("Rp 1,5jt", 1_500_000, "Rp"),
        ("12 тыс. руб.", 12_000, "руб"),
        ("EUR 1.5 million", 1_500_000, "EUR"),
        ("50 Kč", 50, "Kč"),
        ("50 kr", 50, "kr"),
        ("KD 3.750", 3.75, "KD"),
        ("49,900 DT", 49.9, "DT"),
        ("25,000 IQD", 25_000, "IQD"),
        ("۲۵۰,۰۰۰ تومان", 250_000, "تومان"),
        ("٤٥٬٦٧٨", 45_678, ""),
        ("٤٥٫٢٥", 45.25, ""),
        ("S/ 8.90", 8.9, "S/"),
        ("R 2 499,00", 2499, "R"),
        ("2,499 บาท", 2499, "บาท"),
        ("499:-", 499, ""),
        ("75p", 0.75, "GBP"),
        ("8€50", 8.5, "EUR"),
        ("12⁹⁹ zł", 12.99, "PLN"),
        ("US $4.50", 4.5, "USD"),
        ("$4.50 CAD", 4.5, "CAD"),
        ("4,50 € inkl. MwSt.", 4.5, "EUR"),
        ("1,980円(税込)", 1980, "円"),
    ],
)
def test_a_price_reads_as_people_write_it(text, amount, currency):
    assert parse_price(text) == (amount, currency)


@pytest.mark.parametrize(
    "text",
    ["", "n/a", "NaN", "inf", "1e999", "-5", "$-5", "10-20", "2 for $5", "20%", "1.2.3", "1 2", "9" * 400,
     "$1.2m", "R$ 5 mil", "$3 billion", "3万5000円", "1.250k", "1,250 KWD", "$5 off", "($5)", "5 kg"],
)  # fmt: skip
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
