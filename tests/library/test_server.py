import json
import re
import socket

import openapi_spec_validator
import pytest
from jsonschema import validate

from stream_topcat.local.services import fetch, read_metrics, start_command
from stream_topcat.server.messages import MAX_BYTES
from stream_topcat.settings import Settings
from tests.support import ROOT, run_cli
from tests.support.http import Client, as_json

TEA = {"title": "tea"}


@pytest.fixture(scope="module")
def serve(model_file, tmp_path_factory):
    children = []

    def start(**settings):
        log, arguments = tmp_path_factory.mktemp("serve") / "log", ("--port", "0", "--model", str(model_file))
        children.append(start_command(Settings(**settings), log, "serve", *arguments))
        return Client(children[-1])

    yield start
    assert [(child.stop(), "Traceback" in child.output()) for child in children] == [(0, False)] * len(
        children
    )


@pytest.fixture(scope="module")
def server(serve):
    return serve()


def test_it_gives_the_models_answers_and_counts_them(server, model, offers):
    before = read_metrics(server.port).get("topcat_serve_answers_total", 0)
    assert server.predict(offers) == list(map(as_json, model.predict(offers)))
    assert server.ask("/predict", []) == (200, [])
    assert read_metrics(server.port)["topcat_serve_answers_total"] == before + len(offers)
    assert fetch(server.port, "/healthz") == fetch(server.port, "/readyz") == "ok\n"


def test_it_explains_an_answer(server, model):
    _, [found] = server.ask("/explain", [{"title": "wireless laptop", "price": "6,50 €"}])
    assert (found["why"], found["rule"]["words"]) == ("A rule decides it", "wireless")
    assert [part["text"] for part in found["parts"]] == ["wireless", "laptop", "6.5"]
    assert "unknown category" in server.ask("/explain?category=None", [TEA])[1]["error"]


@pytest.mark.parametrize(
    ("offer", "field"),
    [
        ({}, "title"),
        ({"title": None}, "title"),
        ({"title": 5}, "title"),
        ({"title": " "}, "title"),
        ({"title": "x" * 2_001}, "title"),
        (TEA | {"price": "cheap"}, "price"),
        (TEA | {"price": True}, "price"),
        (TEA | {"price": 10**400}, "price"),
        (TEA | {"store": ["a"]}, "store"),
        (TEA | {"brand": "x" * 1_001}, "brand"),
        (TEA | {"id": 1.5}, "id"),
        ("tea", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_offer_is_named_by_index_and_field(server, offer, field):
    status, fault = server.ask("/predict", [TEA, TEA, offer])
    assert (status, fault["index"], fault["field"]) == (400, 2, field)
    assert fault["error"].startswith("offer 2")


@pytest.mark.parametrize(
    "body", [b"", b"[{", TEA, b"[" * 100_000, b'[{"title": "\xff"}]', b'[{"title": "\\ud800"}]'], ids=range(6)
)
def test_a_bad_body_is_refused(server, body):
    assert server.ask("/predict", body)[0] == 400


def test_a_request_past_a_limit_gets_413_whether_or_not_its_body_is_sent(server):
    with server.connect() as connection:
        connection.request("POST", "/predict", headers={"Content-Length": str(MAX_BYTES + 1)})
        assert "4,194,304 bytes" in json.load(connection.getresponse())["error"]
    assert server.ask("/predict", b" " * 5 * MAX_BYTES)[0] == 413
    assert server.ask("/predict", iter([b" " * MAX_BYTES] * 3))[0] == 413
    assert server.ask("/predict", [TEA] * 10_001)[0] == server.ask("/explain", [TEA] * 101)[0] == 413


def test_the_openapi_document_is_valid_and_describes_the_answers(server, offers):
    _, document = server.ask("/openapi.json")
    openapi_spec_validator.validate(document)
    for path in ("/predict", "/explain"):
        schema = document["paths"][path]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        _, found = server.ask(path, [offer._asdict() for offer in offers[::10]])
        validate(found, schema | {"components": document["components"]})
    assert [server.ask(path)[0] for path in ("/predict", "/other")] == [405, 404]


def test_without_a_token_it_answers_only_to_loopbacks_names(server):
    assert server.ask("/predict", [TEA], Host="localhost:1")[0] == 200
    assert server.ask("/predict", [TEA], Host="shop.example")[0] == 403


def test_with_a_token_only_the_probes_are_open(serve):
    server = serve(serve_token=(token := "0123456789abcdef"))
    for headers in ({}, {"Authorization": "Bearer é"}, {"Authorization": f"Basic {token}"}):
        assert (
            server.ask("/predict", [TEA], **headers)[0] == server.ask("/explain", [TEA], **headers)[0] == 401
        )
    assert server.ask("/predict", [TEA], Authorization=f"Bearer {token}", Host="shop.example")[0] == 200
    assert fetch(server.port, "/readyz")
    assert token not in server.process.output()


def test_it_says_why_it_cannot_start(model_file):
    def error(*arguments):
        return run_cli("serve", "--model", model_file.with_name("absent"), *arguments, check=False).stderr

    assert "Set TOPCAT_SERVE_TOKEN" in error("--host", "0.0.0.0")
    assert "at least 16" in error("--set", "serve_token=short")
    assert "absent" in error("--port", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in error("--port", taken.getsockname()[1])


def test_the_manuals_example_runs(server, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    [example] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/http.md").read_text("utf-8"))
    exec(example.replace("8500", str(server.port)), {})
    assert capsys.readouterr().out.count("Ask the seller") == 2
