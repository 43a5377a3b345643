"""Records as bytes. The files in `schemas/` define the bodies, and docs/topics.md is the format's manual.

A Kafka message is a key, headers and a time (`envelope`) around a value. The value is a prefix that names
its writer's schema, then an Avro body. `codec.Codec` passes it through four stages, each of which hands its
result to the next and never calls back:

    value ──▶ prefix, body ──▶ writer's schema, body ──▶ fields ──▶ record
       framing        schema_finder              schemas     fields, entries or field_mapping

`entries` is for the label log, and `field_mapping` for a user's own schema.
A source with JSON has `json_text` in place of the first three.

Writing takes the same way back. `bulk` is a short cut for offers and labels, driven by the same schemas.
"""
