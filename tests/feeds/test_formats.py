import csv
import gzip
import json
import tracemalloc
import unicodedata
from decimal import Decimal
from xml.sax.saxutils import quoteattr

import fastavro
import openpyxl
import pyarrow
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from stream_topcat import Offer, TopcatError
from stream_topcat.feeds import archives, documents, input_file, workbook
from stream_topcat.feeds.input_file import MAX_RECORD_CHARS
from stream_topcat.feeds.reader import Feed
from tests.feeds.files import saved, table, xls, xlsx, zipped

HEADER = ["id", "title", "price", "store"]
ROWS = [["007", 'Café crème, 15" mug', 1299.5, "shop-a"], ["8", "Größe XL Jacke", 12.0, "shop-b"]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
OFFERS = [Offer(title, price, store, id_) for id_, title, price, store in ROWS]
RSS = '<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>\n{}</channel></rss>'


def csv_of(rows=(HEADER, *ROWS), **dialect):
    return table(rows, **dialect)


def avro():
    fields = [{"name": name, "type": "double" if name == "price" else "string"} for name in HEADER]
    return saved(
        lambda file: fastavro.writer(file, {"type": "record", "name": "R", "fields": fields}, RECORDS)
    )


def parquet_of(records):
    return saved(lambda file: parquet.write_table(pyarrow.Table.from_pylist(records), file))


def xml_of(tag):
    parts = "<variants><variant><name>S</name><price>1</price></variant></variants>"
    offers = ("".join(f"<{name}>{value}</{name}>" for name, value in record.items()) for record in RECORDS)
    return (
        f"<export><name>Shop</name>{''.join(f'<{tag}>{parts}{offer}</{tag}>' for offer in offers)}</export>"
    )


SAVED_AS = {
    "csv": csv_of,
    "semicolons": lambda: csv_of(delimiter=";"),
    "tabs": lambda: csv_of(delimiter="\t"),
    "pipes": lambda: csv_of(delimiter="|"),
    "all quoted": lambda: csv_of(quoting=csv.QUOTE_ALL),
    "single quotes": lambda: csv_of(quoting=csv.QUOTE_ALL, quotechar="'"),
    "backslashes": lambda: csv_of(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "old Mac lines": lambda: csv_of(lineterminator="\r"),
    "lines above": lambda: "sep=;\nTitle;Weekly export\n\n" + csv_of(delimiter=";") + ";;;\n",
    "two exports in one": lambda: csv_of([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "padded capitals": lambda: csv_of([[f" {name.upper()} " for name in HEADER], *ROWS]),
    "decomposed accents": lambda: unicodedata.normalize("NFD", csv_of()),
    "byte order mark": lambda: csv_of(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "utf-16": lambda: csv_of(delimiter="\t").encode("utf-16"),
    "entities": lambda: csv_of().replace("é", "&eacute;").replace("ß", "&amp;#223;"),
    "zip": lambda: zipped({"out/feed.csv": csv_of(), "__MACOSX/._feed.csv": "x", "README.txt": "Hello"}),
    "zipped xlsx": lambda: zipped({"feed.xlsx": xlsx(Offers=[HEADER, *ROWS])}),
    "xls": lambda: xls([["Export"], [], HEADER, *ROWS]),
    "json array": lambda: json.dumps(RECORDS),
    "indented json": lambda: json.dumps(
        {"name": "Shop", "categories": [{"id": 1, "name": "Mugs"}], "data": {"products": RECORDS}}, indent=1
    ),
    "json under any key": lambda: json.dumps({"tags": [{"name": "new"}], "Artikel": RECORDS}),
    "json pages": lambda: "\n".join(json.dumps({"products": [record]}) for record in RECORDS),
    "json lines with lists": lambda: "\n".join(json.dumps(r | {"items": [{"name": "x"}]}) for r in RECORDS),
    "xml": lambda: xml_of("Artikel"),
    "xml attributes": lambda: "<rows>{}</rows>".format(
        "".join(f"<row {' '.join(f'{k}={quoteattr(str(v))}' for k, v in r.items())}/>" for r in RECORDS)
    ),
    "gzip": lambda: gzip.compress(csv_of().encode()),
    "json lines": lambda: "\n\n".join(map(json.dumps, RECORDS)),
    "xlsx": lambda: xlsx(Notes=[["Name"], ["Weekly export"]], Offers=[["Export"], [], HEADER, *ROWS]),
    "avro": avro,
    "parquet": lambda: parquet_of(RECORDS),
    "gzipped parquet": lambda: gzip.compress(parquet_of(RECORDS)),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_gives_the_same_offers_however_it_was_saved(read, form):
    result = read(SAVED_AS[form]())
    assert (result.offers, result.rejected) == (OFFERS, {})


@pytest.mark.parametrize("form", ["gzip", "zip", "xlsx", "avro", "parquet", "json array", "xml"])
def test_a_file_cut_short_is_an_error(read, form):
    with pytest.raises(TopcatError, match="or cut short"):
        read(SAVED_AS[form]()[:-20])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('{\n"error": "denied"\n}', "no list of offers"),
        (zipped({"a.csv": "title", "b.csv": "title"}), "'a.csv', 'b.csv'. Choose one with --member"),
        ("<html><body>404</body></html>", "a web page"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "damaged"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
    ],
)
def test_a_file_of_another_kind_is_named_as_such(read, content, message):
    with pytest.raises(TopcatError, match=message):
        read(content)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text("ab ,;\t|\"'\\é", max_size=9).map("x{}x".format), max_size=5), st.sampled_from(",;\t|")
)
def test_whatever_a_csv_writer_wrote_is_read_back(read, titles, delimiter):
    rows = [["id", "title"], *enumerate(titles)]
    assert read(table(rows, delimiter=delimiter), encoding="utf-8").titles == titles


@pytest.mark.parametrize(
    ("title", "encoding"),
    [("Crème brûlée", "cp1252"), ("Crème brûlée", "utf-8")],
)
def test_the_encoding_is_found_from_an_accent_far_down_the_file(read, title, encoding):
    assert read(("title\n" + f"{'Plain mug ' * 100}\n" * 600 + title).encode(encoding)).titles[-1] == title


@pytest.mark.parametrize(
    ("title", "encoding"),
    [("Größe XL Jacke für Männer, grün", "cp1252"), ("Молоко свежее пастеризованное", "cp1251")],
)
def test_a_code_page_is_guessed(read, title, encoding):
    assert read(f"title\n{title}\n".encode(encoding)).titles == [title]


def test_a_character_cut_in_half_costs_only_its_row(read):
    content = b"title\n" + "Café crème\n".encode() * 20 + b"Caf\xc3\n" + "Thé\n".encode()
    result = read(content, encoding="utf-8")
    assert result.titles == ["Café crème"] * 20 + ["Thé"]
    assert "--encoding" in result.rejected[22]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("later", ["Plain", 'Monitor 24"', '"Quoted" mug'])
def test_a_stray_quote_swallows_no_rows(read, delimiter, later):
    titles = ['"Big mug', "Cup", later, "Plate"]
    result = read("id,title,price\n".replace(",", delimiter) + "".join(
        f"{i}{delimiter}{title}{delimiter}5\n" for i, title in enumerate(titles)
    ))  # fmt: skip
    assert result.titles == titles
    assert [row.line for row in result.rows] == [2, 3, 4, 5]


def test_a_bad_row_is_reported_with_its_line_and_the_others_go_through(read):
    result = read(
        f'id,title,price\n1,"Two\nlines",5\n2,,5\n3,Mug, blue,5\n4,{"x" * 2001},5\n5,"a, b,5\n6,Cup\n'
    )
    assert result.ids == ["1", "6"]
    assert list(result.rejected) == [4, 5, 6, 7]
    assert [word in reason for word, reason in zip(
        ["empty", "more values", "2,000", "quote"], result.rejected.values(), strict=True
    )] == [True] * 4  # fmt: skip


def test_separators_in_a_description_at_the_end_of_the_row_do_no_harm(read):
    assert read("title;price;text\nMug;5,50;a&nbsp;b;c\nCup;6;;;\n").prices == [5.5, 6]


def test_a_bare_list_of_titles_keeps_its_commas(read):
    assert read("title\nMug, blue; large\n").titles == ["Mug, blue; large"]


def test_bad_json_lines_are_reported_one_by_one(read):
    deep = '{"a":' * 40 + "1" + "}" * 40
    result = read(f'{{"title":"Mug"}}\n{{oops\n3\n{deep}\n{"[" * 100_000}\n{{"id":1}}\n{{"Name":"Cup"}}\n')
    assert result.titles == ["Mug", "Cup"]
    assert list(result.rejected) == [2, 3, 4, 5, 6]
    assert "32 levels" in result.rejected[4] and "32 levels" in result.rejected[5]


def test_nested_values_have_dotted_names(read):
    record = {"id": 12, "text": {"de": "Tasse"}, "price": {"value": Decimal("1.299"), "currency": "EUR"}}
    result = read(parquet_of([record]), columns={"title": "text.de"})
    assert result.offers == [Offer("Tasse", 1.299, offer_id="12", currency="EUR")]


@pytest.mark.parametrize(
    "form", ["title\nMug\n{}\nCup\n", '{{"title":"Mug"}}\n\n{{"title":"{}"}}\n{{"title":"Cup"}}\n']
)
def test_a_line_past_the_limit_is_left_out(read, form):
    result = read(form.format("x" * (2 * MAX_RECORD_CHARS + 5)))
    assert result.titles == ["Mug", "Cup"]
    assert "8,000,000" in result.rejected[3]


def test_workbook_ids_are_the_text_that_the_cell_shows(read):
    book = openpyxl.Workbook()
    for row in [["id", "title"], [7, "Mug"], [4006381333931.0, "Cup"]]:
        book.active.append(row)
    book.active["A2"].number_format = "00000"
    assert read(saved(book.save)).ids == ["00007", "4006381333931"]


def test_a_workbook_with_two_tables_needs_the_sheet(read):
    book = xlsx(May=[HEADER, ROWS[0]], June=[HEADER, ROWS[1]])
    with pytest.raises(TopcatError, match=r"'May', 'June'\. Choose one with --sheet"):
        read(book)
    assert read(book, sheet="June").offers == OFFERS[1:]


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_BYTES", 100)
    with pytest.raises(TopcatError, match="past the limit"):
        read(SAVED_AS["xlsx"]())


def test_rss_takes_the_items_own_price_and_not_the_shipping(read):
    item = """<item><g:shipping><g:price>4 EUR</g:price></g:shipping><g:id>01</g:id>
      <title><![CDATA[Tasse & Löffel]]></title><g:price>1.299,00 €</g:price></item>"""
    text = '\n<?xml version="1.0" encoding="ISO-8859-15"?>' + RSS.format(item)
    [row] = read(text.encode("iso-8859-15")).rows
    assert (row.offer, row.line) == (Offer("Tasse & Löffel", 1299, offer_id="01", currency="EUR"), 3)


def test_atom_prefers_googles_id_under_any_prefix(read):
    atom = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:b="http://base.google.com/ns/1.0"><entry>
      <id>tag:1</id><b:id>A1</b:id><title>Blue <b>mug</b></title><link href="https://www.shop-a.example/1"/>
      </entry></feed>"""
    assert read(atom).offers == [
        Offer("Blue mug", None, "shop-a.example", "A1", url="https://www.shop-a.example/1")
    ]


def test_xml_reads_nothing_outside_the_file(read, tmp_path):
    (outside := tmp_path / "outside.dtd").write_text('<!ENTITY x "leaked">')
    body = RSS.format("<item><title>Mug &x;</title></item>")
    with pytest.raises(TopcatError, match="entities are not read"):
        read(f'<!DOCTYPE rss [<!ENTITY x SYSTEM "{outside.as_uri()}">]>{body}')
    assert read(f'<!DOCTYPE rss SYSTEM "{outside.as_uri()}">{body}').titles == ["Mug &x;"]


@pytest.mark.parametrize(
    ("inside", "message"),
    [("<a>" * 40, "32 levels"), ("x" * 9_000_000, "8,000,000"), ("Salt & pepper", "XML is broken")],
    ids=["deep", "long", "broken"],
)
def test_xml_that_cannot_be_read_further_names_the_line(read, inside, message):
    with pytest.raises(TopcatError, match=f"line 2: .*{message}"):
        read(RSS.format(f"<item><title>{inside}</title></item>"))


@pytest.mark.parametrize(
    ("frame", "record"),
    [("title,text\n{}", "Mug,{}\n"), ("{}", '{{"title":"Mug","text":"{}"}}\n'),
     ('{{"products":[{}{{"title":""}}]}}', '{{"title":"Mug","text":"{}"}},\n'),
     (RSS, "<item><title>Mug</title><text>{}</text></item>\n")],
    ids=["csv", "json lines", "json", "xml"],
)  # fmt: skip
def test_memory_does_not_grow_with_the_file(tmp_path, frame, record):
    (path := tmp_path / "feed").write_text(frame.format(record.format("x" * 5_000) * 4_000))
    tracemalloc.start()
    count = sum(1 for _ in Feed(path, encoding="utf-8").offers())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4_000 and peak < path.stat().st_size / 10


def test_one_file_of_an_archive_can_be_chosen(read):
    assert read(zipped({"a.csv": "title\nMug\n", "b.csv": "title\nCup\n"}), member="b.csv").titles == ["Cup"]


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda data: zipped({"feed.csv": data})], ids=["gzip", "zip"]
)
def test_an_archive_that_unpacks_past_the_limit_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(archives, "ANY_RATIO_BYTES", 100_000)
    with pytest.raises(TopcatError, match="500 times its size"):
        read(pack(b"title\n" + b"\n" * 2_000_000))


def test_parquet_past_its_limits_is_refused(read, monkeypatch):
    with pytest.raises(TopcatError, match="8,000,000"):
        read(parquet_of([{"title": "x" * (MAX_RECORD_CHARS + 100)}]))
    monkeypatch.setattr(documents, "MAX_COLUMN_BYTES", 10)
    with pytest.raises(TopcatError, match="smaller row groups"):
        read(parquet_of(RECORDS))


@pytest.mark.parametrize(
    ("value", "message"),
    [("[" * 40, "32 levels"), ('"' + "x" * 9_000_000, "8,000,000")],
    ids=["deep", "long"],
)
def test_a_json_document_stops_at_a_record_past_a_limit(read, value, message):
    with pytest.raises(TopcatError, match=f"record 2: .*{message}"):
        read('[{"title": "Mug"}, {"title": ' + value)


def test_a_feed_with_no_offers_is_empty_and_whole(read):
    for content in (RSS.format(""), "[]", '{"products": []}', "title\n"):
        result = read(content)
        assert (result.rows, result.tally.complete) == ([], True)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block", [1, 7, 16, 64])
def test_rows_and_lines_do_not_depend_on_where_a_block_ends(read, monkeypatch, ending, block):
    group = '1,Mug,5\n2,"Two\nlines",5\n3,"Big cup,5\n4,,5\n5,Hat,5\n6,"a, b,5\n'
    content = ("id,title,price\n" + "0,Pot,5\n" * 40 + group * 3).replace("\n", ending)
    whole = read(content)
    monkeypatch.setattr(input_file, "_BLOCK_CHARS", block)
    parts = read(content)
    assert (parts.rows, list(parts.rejected.items())) == (whole.rows, list(whole.rejected.items()))
    assert len(whole.rows) == 52


def test_nan_in_a_json_document_is_a_missing_value(read):
    records = [{"title": f'NaN "{n}", Infinity \\', "price": float("nan")} for n in range(5_000)]
    result = read(json.dumps(records))
    assert (result.titles, set(result.prices)) == ([record["title"] for record in records], {None})


def test_a_long_first_line_may_be_a_record_or_the_whole_document(read):
    records = [{"title": "Mug", "tags": [{"name": "new"}], "text": "x" * 600_000}, {"title": "Cup"}]
    assert read("\n".join(map(json.dumps, records))).titles == ["Mug", "Cup"]
    assert read(json.dumps({"Artikel": records})).titles == ["Mug", "Cup"]


def test_parquet_that_repeats_a_long_value_is_refused(read, monkeypatch):
    monkeypatch.setattr(archives, "ANY_RATIO_BYTES", 1_000_000)
    with pytest.raises(TopcatError, match="500 times its size"):
        read(parquet_of([{"title": "Mug", "text": "x" * 5_000}] * 5_000))
