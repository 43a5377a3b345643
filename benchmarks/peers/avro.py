"""The peers' records: our offers in, and a prediction of only the six required fields out."""

import io
import json
from pathlib import Path

from fastavro import parse_schema, schemaless_reader, schemaless_writer

_OFFER = parse_schema(json.loads((Path(__file__).parents[2] / "schemas/offer.avsc").read_text("utf-8")))
_FIELDS = {
    "store": "string",
    "offer_id": "string",
    "title": "string",
    "category": ["null", "string"],
    "confidence": "double",
    "status": "string",
}
_PREDICTION = parse_schema(
    {"type": "record", "name": "Prediction", "fields": [{"name": n, "type": t} for n, t in _FIELDS.items()]}
)
_FRAME_BYTES = 10


def read_offer(value):
    return schemaless_reader(io.BytesIO(value[_FRAME_BYTES:]), _OFFER, None)


def write_prediction(offer, category, confidence):
    offer["category"], offer["confidence"] = category, confidence
    offer["status"] = "auto" if confidence >= 0.8 else "review"
    out = io.BytesIO()
    schemaless_writer(out, _PREDICTION, offer)
    return out.getvalue()
