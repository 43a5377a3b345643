"""Gzip and zip, unpacked as they are read."""

import contextlib
import io
import re
from typing import IO, TYPE_CHECKING, Any, cast

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.values import listed

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

ZIP_MAGIC = b"PK\x03\x04"
MAX_MEMBER_BYTES = 4_000_000_000
MAX_RATIO = 500
"""Real feeds pack to about a tenth of their size."""
ANY_RATIO_BYTES = 50_000_000
_MAX_LAYERS = 2
_NO_FEED = re.compile(
    r"(^|/)(__MACOSX/|\.|readme|licen[cs]e|thumbs\.db)|(/|\.(jpe?g|png|gif|webp|pdf|md|xsd|dtd))$",
    re.IGNORECASE,
)


def unpacked(file: IO[bytes], member: str | None, stack: contextlib.ExitStack) -> tuple[IO[bytes], list[str]]:
    """The file inside any archives, and the kinds of these. A workbook stays packed."""
    packed_size, layers = file.seek(0, io.SEEK_END), list[str]()
    while True:
        file.seek(0)
        magic = file.read(4)
        file.seek(0)
        if magic.startswith(b"\x1f\x8b"):
            import gzip

            inner, kind = cast(IO[bytes], gzip.GzipFile(fileobj=file)), "gzip"
        elif magic == ZIP_MAGIC and (opened := _open_member(file, member)):
            inner, kind = opened, "zip"
        else:
            file.seek(0)
            return file, layers
        layers.insert(0, kind)
        if len(layers) > _MAX_LAYERS:
            raise TopcatError(f"archives are nested past the limit of {_MAX_LAYERS}")
        file = io.BufferedReader(_Guarded(stack.enter_context(inner), packed_size), 1 << 16)


def check_ratio(size: int, packed_size: int) -> None:
    if size > max(ANY_RATIO_BYTES, MAX_RATIO * packed_size):
        raise TopcatError(f"the file unpacks past the limit of {MAX_RATIO} times its size")


def _open_member(file: IO[bytes], name: str | None) -> IO[bytes] | None:
    """None if the archive is a workbook."""
    import zipfile

    archive = zipfile.ZipFile(file)
    if any(part.startswith("xl/") for part in archive.namelist()):
        return None
    member = _choose(archive, name)
    if member.flag_bits & 1:
        raise TopcatError("the zip archive has a password; unpack it first")
    if member.file_size > MAX_MEMBER_BYTES:
        raise TopcatError(
            f"the archive unpacks past the limit of {MAX_MEMBER_BYTES:,} bytes; unpack it first"
        )
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack unbounded
        raise TopcatError("the zip archive uses another method than Deflate; unpack it first")
    check_ratio(member.file_size, member.compress_size)
    return archive.open(member)


def _choose(archive: ZipFile, name: str | None) -> ZipInfo:
    names = archive.namelist()
    if {"mimetype", "content.xml"} <= set(names):
        raise TopcatError("this is an OpenDocument file; save it as xlsx or CSV")
    feeds = [other for other in names if (other == name if name else not _NO_FEED.search(other))]
    if len(feeds) != 1:
        raise TopcatError(f"the archive holds {listed(feeds or names)}. Choose one with --member")
    return archive.getinfo(feeds[0])


class _Guarded(io.RawIOBase):
    """Stops a stream that unpacks past the limit, since gzip does not state its size."""

    def __init__(self, inner: IO[bytes], packed_size: int) -> None:
        self._inner, self._packed_size = inner, packed_size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._inner.read(len(buffer))
        check_ratio(self._inner.tell(), self._packed_size)
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while whence == io.SEEK_END and self.read(1 << 20):
            pass
        return self._inner.seek(offset, whence)

    def tell(self) -> int:
        return self._inner.tell()
