"""The predictions topic as a table, with one row for each live offer."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

import structlog

from stream_topcat.errors import Refused
from stream_topcat.records import Offer, offer_key
from stream_topcat.settings import Settings
from stream_topcat.stream.admin.avro_columns import Column, read_columns
from stream_topcat.stream.admin.sorted_table import SortedTable
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import RecordType, own, schema

log = structlog.get_logger()

type Advance = Callable[[int], None]

OFFER_FIELDS = Offer._fields[: Offer._fields.index("deleted")]
_BATCH = 5_000


def store_part(key: bytes) -> bytes:
    """What the keys of one store's offers share."""
    return key.partition(b"/")[0]


def live_records(
    settings: Settings, advance: Advance, stores: Collection[str] | None = None
) -> Iterator[tuple[bytes, bytes]]:
    """The key and latest prediction of each live offer of these stores, or of all, in order of key."""
    wanted = None if stores is None else {store_part(offer_key(store, "")) for store in stores}
    with SortedTable() as table:
        with Reader(settings, settings.topics.predictions) as reader:
            for batch in reader.drain():
                pairs = [(key, message.value()) for message in batch if (key := message.key())]
                table.update(pairs if wanted is None else [p for p in pairs if store_part(p[0]) in wanted])
                advance(len(batch))
        yield from table


def live_columns(
    settings: Settings, names: Collection[str], advance: Advance, stores: Collection[str] | None = None
) -> Iterator[dict[str, Column]]:
    """The same, as batches of the named fields. A record that no replica wrote is left out."""
    codec = Codec(settings)
    for batch in itertools.batched(live_records(settings, advance, stores), _BATCH, strict=False):
        values = [value for _, value in batch]
        columns, whole = read_columns(_SCHEMA, values, _body_starts(codec, values), names)
        if not whole.all():
            bodies = [body for key, value in batch if (body := _rewritten(codec, key, value))]
            columns, _ = read_columns(_SCHEMA, bodies, [0] * len(bodies), names)
        yield columns


def offers_of(columns: dict[str, Column]) -> list[Offer]:
    """The columns must include `OFFER_FIELDS`."""
    return list(map(Offer, *(columns[name] for name in OFFER_FIELDS), strict=True))


def _body_starts(codec: Codec, values: Sequence[bytes]) -> list[int]:
    """A record that the codec has not found to be in today's layout is given no body."""
    for prefix in codec.prefixes(RecordType.PREDICTION):
        if any(found := [value.startswith(prefix) for value in values]):
            return [len(prefix if ours else value) for value, ours in zip(values, found, strict=True)]
    return list(map(len, values))


def _rewritten(codec: Codec, key: bytes, value: bytes) -> bytes | None:
    """The body in today's layout."""
    try:
        return own(RecordType.PREDICTION).write(codec.fields_of(RecordType.PREDICTION, value))
    except Refused as error:
        log.warning("a record of the predictions topic is left out", key=repr(key), reason=str(error))
        return None


_SCHEMA = schema(RecordType.PREDICTION)
