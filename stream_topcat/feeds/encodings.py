"""The encoding of a text file that does not state it."""

import codecs
from typing import IO

from stream_topcat.errors import TopcatError

_BLOCK_BYTES = 1 << 16
_WESTERN = "Windows-1252"
_NEAR_TIE = 0.7
"""A few accents fit several code pages. The commonest wins if it scores this share of the best."""


def detect_encoding(file: IO[bytes]) -> str:
    head = file.read(200)
    file.seek(0)
    wide = b"\0" in head[:8] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    sample = b"" if wide else _lines_beyond_ascii(file)
    if not wide and _is_mostly_utf8(sample):
        return "utf-8"
    from chardet import EncodingEra, detect_all

    declared = head.lstrip().startswith(b"<?xml")
    era = EncodingEra.ALL if declared else EncodingEra.MODERN_WEB
    guesses = detect_all(
        head + sample if wide or declared else sample,
        ignore_threshold=True,
        encoding_era=era,
        prefer_superset=True,
    )
    close = [
        guess["encoding"] for guess in guesses if guess["confidence"] >= _NEAR_TIE * guesses[0]["confidence"]
    ]
    if close[0] is None:
        raise TopcatError("this is not text, nor xlsx, Parquet or Avro; for text, give --encoding")
    return _WESTERN if _WESTERN in close else close[0]


def _lines_beyond_ascii(file: IO[bytes]) -> bytes:
    """Only these lines say anything, and the first may be far down."""
    sample = b""
    while len(sample) < _BLOCK_BYTES and (block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)):
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return sample


def _is_mostly_utf8(sample: bytes) -> bool:
    """A detector gives UTF-8 up over one title cut inside a character, which would garble all the others."""
    text = sample.decode(errors="surrogateescape")
    undecoded = len(sample) - len(text.encode(errors="ignore"))
    decoded = len(text) - len(text.encode("ascii", "ignore")) - undecoded
    return decoded >= 2 * undecoded
