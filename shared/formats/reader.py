"""A file's bytes as raw records, whatever its format. Each format's library is imported when it is met."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import BinaryIO, cast

from shared.common.errors import BadData
from shared.config.reading import Format, ReadOptions
from shared.formats.records import Records
from shared.formats.skipped_columns import without_left_out_values
from shared.formats.totals import without_totals
from shared.formats.units import without_units
lazy from shared.formats.archives import data_members, decompressed, opened_zip, unpacked
lazy from shared.formats.delimited import read_delimited
lazy from shared.formats.excel import read_excel
lazy from shared.formats.json_records import read_json
lazy from shared.formats.one_sheet import one_sheet_at_a_time
lazy from shared.formats.parquet import read_parquet

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(["tsv", "tab"], "tsv"),
    **dict.fromkeys(["jsonl", "ndjson"], "jsonl"),
    "json": "json",
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    **dict.fromkeys(["xlsx", "xlsm", "xls", "xlsb", "ods"], "excel"),
}
_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "zip": "zip"}
_UNREAD = {"7z", "avro", "bz2", "doc", "docx", "orc", "pdf", "png", "rar", "tar", "tgz", "xml", "xz"}


class ContentObserver(ABC):
    """Marks a compressed stream that wants to see what is unpacked from it."""

    @abstractmethod
    def observe(self, part: BinaryIO) -> AbstractContextManager[BinaryIO]:
        """Wrap the unpacked content, or that of one member of a zip, while it is read."""


def _observed(stream: BinaryIO, part: BinaryIO) -> AbstractContextManager[BinaryIO]:
    return stream.observe(part) if isinstance(stream, ContentObserver) else nullcontext(part)


def read_content(stream: BinaryIO, name: str, options: ReadOptions, size: int) -> Iterator[bytes]:
    """Unpack a compressed file, or each data member of a zip, in pieces of `size`. Raises BadData."""
    if (compression := compression_of(name, options)) != "zip":
        with decompressed(stream, compression) as content:
            yield from iter(partial(content.read, size), b"")
        return
    with opened_zip(stream) as archive:
        for entry in data_members(archive, options.members):
            with archive.open(entry) as member:
                yield from iter(partial(member.read, size), b"")


def read_records(
    stream: BinaryIO, name: str, options: ReadOptions, *, names: Sequence[str] = ()
) -> Iterator[Records]:
    """Unpack a file and read it in its format, as batches of raw records.

    Raises BadData for a file that cannot be read, perhaps after yielding part of it.

    `names` are the table's columns, for a file with no header. The stream is read only while the iterator is
    being advanced, and is left open.
    """
    compression = compression_of(name, options)
    if compression == "zip":
        return _read_zip(stream, options, names)
    if compression != "none":
        return _read_compressed(stream, name, options, names)
    return _read(stream, name, options, names)


def format_of(name: str, options: ReadOptions) -> Format:
    """Give the format that the options set, or else the one that the extension implies, or csv."""
    return options.format or _FORMATS.get(_inner_extension(name), "csv")


def compression_of(name: str, options: ReadOptions) -> str:
    """Give the compression that the options set, or else the one that the extension implies."""
    return options.compression or _COMPRESSIONS.get(_extension(name), "none")


def is_delimited(name: str, options: ReadOptions) -> bool:
    """Tell whether a file is read as uncompressed CSV or other delimited text."""
    is_text = format_of(name, options) in ("csv", "tsv") and not _is_unread(name, options)
    return is_text and compression_of(name, options) == "none"


def is_line_based(name: str, options: ReadOptions) -> bool:
    """Tell whether bytes added to the end of the content are records added to the end of its table."""
    return (
        format_of(name, options) in ("csv", "tsv", "jsonl")
        and compression_of(name, options) != "zip"
        and b"\r\n,".decode(options.encoding, "replace") == "\r\n,"
    )


def _extension(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def _inner_extension(name: str) -> str:
    return _extension(name.rpartition(".")[0] if _extension(name) in _COMPRESSIONS else name)


def _is_unread(name: str, options: ReadOptions) -> bool:
    return options.format is None and _inner_extension(name) in _UNREAD


def _read(stream: BinaryIO, name: str, options: ReadOptions, names: Sequence[str]) -> Iterator[Records]:
    if _is_unread(name, options):
        raise BadData(
            f".{_inner_extension(name)} is not a format that lakeload reads; leave the file out with "
            "`exclude` (inside a zip, with `members`), or set `format` if the extension misleads"
        )
    format = format_of(name, options)
    if format == "parquet":
        yield from read_parquet(stream, options)
    elif format == "excel":
        yield from data_rows(one_sheet_at_a_time(read_excel(stream, options, names)), options)
    elif format in ("json", "jsonl"):
        yield from without_left_out_values(
            read_json(stream, options, lines_expected=format == "jsonl"), options
        )
    else:
        yield from data_rows(read_delimited(stream, options, format == "tsv", names), options)


def data_rows(parts: Iterable[Records], options: ReadOptions) -> Iterator[Records]:
    """Take out rows of units and totals, and keep the values of left-out columns out of bad rows."""
    return without_totals(without_units(without_left_out_values(parts, options), options), options)


def _read_packed(
    stream: BinaryIO, name: str, options: ReadOptions, names: Sequence[str]
) -> Iterator[Records]:
    seeks = format_of(name, options) in ("parquet", "excel")
    with unpacked(stream) if seeks else nullcontext(stream) as content:
        yield from _read(content, name, options, names)


def _read_compressed(
    stream: BinaryIO, name: str, options: ReadOptions, names: Sequence[str]
) -> Iterator[Records]:
    if not stream.read(1):  # an empty file is not a Zstandard frame
        return
    stream.seek(0)
    with decompressed(stream, compression_of(name, options)) as content, _observed(stream, content) as inner:
        yield from _read_packed(inner, name, options, names)


def _read_zip(stream: BinaryIO, options: ReadOptions, names: Sequence[str]) -> Iterator[Records]:
    if not stream.read(1):
        return
    with opened_zip(stream) as archive:
        for entry in data_members(archive, options.members):
            member = entry.filename
            if _extension(member) in _COMPRESSIONS:
                raise BadData(
                    f"{member} is an archive inside a zip; unpack it, or leave it out with `members`"
                )
            try:
                with archive.open(entry) as content, _observed(stream, cast(BinaryIO, content)) as inner:
                    for records in _read_packed(inner, member, options, names):
                        bad = tuple(
                            replace(row, reason=f"{row.reason} (in {member})") for row in records.malformed
                        )
                        facts = {"member": member, "format": format_of(member, options), **records.dialect}
                        yield replace(records, malformed=bad, dialect=facts)
            except BadData as error:
                raise BadData(f"{error} (in {member})") from None
