"""The replica's fast path: Avro records as columns and back, with no Python object for a field."""
