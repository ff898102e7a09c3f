"""A text file as UTF-8, a stretch at a time, with the line numbers that an editor shows."""

import codecs
import re
from typing import BinaryIO

from shared.common.errors import BadData, BadRow
from shared.formats.limits import MAX_RECORD_BYTES, MB

LINE_END = re.compile(rb"\r\n?|\n|\Z")
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_SIGNATURES = {
    b"PAR1\x15": "is Parquet; set `format: parquet`",
    b"\x1f\x8b": "is compressed; set `compression: gzip`",
    b"\x28\xb5\x2f\xfd": "is compressed; set `compression: zstd`",
    b"PK\x03\x04": "is a workbook or a zip; set `format: excel` or `compression: zip`",
    b"\xd0\xcf\x11\xe0": "is a workbook; set `format: excel`",
}
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def count_lines(data: bytes) -> int:
    """Count the line ends, whether LF, CRLF or a lone CR."""
    lone_returns = len(_LONE_RETURN.findall(data)) if b"\r" in data else 0
    return len(data) - len(data.replace(b"\n", b"")) + lone_returns  # `count` is up to four times slower


class Text:
    """Decodes a stream to UTF-8 a block at a time. `pending` holds what is read and not yet taken."""

    def __init__(self, stream: BinaryIO, encoding: str, block_bytes: int) -> None:
        self._stream, self._encoding, self.block_bytes = stream, encoding, block_bytes
        self._decoder = codecs.getincrementaldecoder(encoding)()
        self._line, self._uncounted = 1, b""
        self._ahead = stream.read(block_bytes)
        self.pending, self.ended = b"", False
        self._check_start(self._ahead)
        self.read_more()
        self.pending = self.pending.removeprefix(codecs.BOM_UTF8)
        if b"\0" in self.pending[:4]:
            raise BadData(
                BadRow(f"this is not {encoding} text; if it is UTF-16, set `encoding: utf-16-le`", 1)
            )

    @property
    def line(self) -> int:
        """Give the line on which `pending` starts. Counted late, since most files are taken whole."""
        self._line += count_lines(self._uncounted)
        self._uncounted = b""
        return self._line

    def take(self, size: int) -> bytes:
        """Remove so many bytes from the start of `pending`, and return them."""
        self._line = self.line
        self._uncounted, self.pending = self.pending[:size], self.pending[size:]
        return self._uncounted

    def whole_lines(self) -> int:
        """Count the bytes of `pending` up to its last line end. A last CR may be half of one."""
        if self.ended:
            return len(self.pending)
        newline = self.pending.rfind(b"\n")
        return max(newline, self.pending.rfind(b"\r", newline + 1, -1)) + 1

    def read_more(self, cause: str = "") -> None:
        """Decode the next block into `pending`, unless a record is already too long.

        `cause` says what, other than its size, may keep a record from ending.
        """
        if len(self.pending) > MAX_RECORD_BYTES:
            limit = f"a record is longer than the limit of {MAX_RECORD_BYTES // MB} MB"
            raise BadData(BadRow(limit + cause, self.line))
        block, self._ahead = self._ahead, self._stream.read(self.block_bytes)
        self.ended = not self._ahead
        try:
            decoded = self._decoder.decode(block, self.ended)
        except UnicodeError as error:
            raise self._undecodable(error) from None
        self.pending += block if self._encoding == "utf-8" else decoded.encode()

    def _check_start(self, start: bytes) -> None:
        for signature, advice in _SIGNATURES.items():
            if start.startswith(signature):
                raise BadData(f"the file is not text: it {advice}")
        for mark, marked in _MARKS.items():
            if start.startswith(mark) and not self._encoding.startswith((marked, "utf-32")):
                reason = f"the file is marked as {marked}, not {self._encoding}; set `encoding: {marked}`"
                raise BadData(BadRow(reason, 1))

    def _undecodable(self, error: UnicodeError) -> BadData:
        before, what = b"", "the file"
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(self._encoding, "replace").encode()
            what = f"byte 0x{error.object[error.start]:02X}"
        example = "windows-1252" if self._encoding == "utf-8" else "utf-8 or utf-16-le"
        reason = f"{what} is not {self._encoding} text; set `encoding` to the file's, such as {example}"
        return BadData(BadRow(reason, self.line + count_lines(self.pending + before)))
