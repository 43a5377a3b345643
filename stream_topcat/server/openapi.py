"""The OpenAPI document."""

from importlib.metadata import version
from typing import Any

import msgspec

from stream_topcat.server import messages
from stream_topcat.server.messages import MAX_BYTES, MAX_EXPLAINED, MAX_OFFERS

_FAULTS = {
    "400": "The body is not a JSON list of offers, or one of them is bad.",
    "401": "The token is missing or wrong.",
    "403": "A server with no token was called by a host name other than loopback's.",
    "413": f"The body is over {MAX_BYTES:,} bytes, or has too many offers.",
    "503": "The model is learning its imports again. Try again shortly.",
}
_PROBES = {
    "/healthz": "Fails when a restart may help.",
    "/readyz": "Fails while the server should get no requests.",
    "/metrics": "Metrics in Prometheus' text format.",
}


def document(has_token: bool) -> dict[str, Any]:
    (offer, answer, explanation, fault), schemas = msgspec.json.schema_components(
        [messages.Offer, messages.Answer, messages.Explanation, messages.Fault],
        ref_template="#/components/schemas/{name}",
    )

    def post(name: str, summary: str, most: int, result: Any, **more: Any) -> dict[str, Any]:
        offers = {"type": "array", "items": offer, "maxItems": most}
        good = {"description": "One for each offer, in order."} | _json({"type": "array", "items": result})
        faults = {code: {"description": text} | _json(fault) for code, text in _FAULTS.items()}
        operation = {
            "operationId": name,
            "summary": summary,
            "security": [{"token": []}] if has_token else [],
            "requestBody": {"required": True} | _json(offers),
            "responses": {"200": good} | faults,
        }
        return {"post": operation | more}

    category = {
        "name": "category",
        "in": "query",
        "description": "Weigh the evidence for this id or path, in place of the best category.",
        "schema": {"type": "string"},
    }
    paths = {
        "/predict": post("predict", "Categorise offers.", MAX_OFFERS, answer),
        "/explain": post("explain", "Explain answers.", MAX_EXPLAINED, explanation, parameters=[category]),
    }
    for path, summary in _PROBES.items():
        paths[path] = {"get": {"summary": summary, "responses": {"200": {"description": "Plain text."}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "stream-topcat", "version": version("stream-topcat")},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
