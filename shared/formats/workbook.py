"""A look inside a workbook before it is loaded, since a sheet is loaded whole, as a grid, on trust."""

import io
import re
import zipfile
from collections.abc import Iterator
from string import digits
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.errors import BadData, BadRow
from shared.formats.archives import opened_zip
from shared.formats.limits import MAX_SHARED_TEXT_BYTES, MAX_SHEET_CELLS, MAX_WORKBOOK_XML_BYTES, MB

_INSTEAD = "save it as CSV, which has no such limit"
_MAX_INDEX_BYTES = 16 * MB
_STRETCH_BYTES = MB
_END_BYTES = 4096
# The address of a cell with content: one that is only formatted closes itself.
_ADDRESS = rb""" r=["']%b["'](?:[^>]*[^/>])?>"""
_ANY_ADDRESS = re.compile(_ADDRESS % rb"([A-Za-z]+)(\d+)")
_NO_RESULT = rb"</f>(?:<v ?/>|<v></v>)?</c>"
_UNCALCULATED = re.compile(
    rb'<c(?: r="([A-Z]+)(\d+)")?(?![^>]*t="(?:str|inlineStr)")(?: [^>]*)?><f[^>]*>[^<]*' + _NO_RESULT
)
# A cell may leave out its address, `r`, and then follows the one before it.
_UNADDRESSED = rb"""<(?:\w+:)?c(?:\s+[^r\s>/][\w:]*\s*=\s*(?:"[^"]*"|'[^']*'))*\s*>"""


def check_workbook(content: bytes) -> None:
    """Refuse a file that is not a workbook, or that unpacks to too much."""
    with opened_zip(io.BytesIO(content)) as archive:
        sizes = {entry.filename.lower(): entry.file_size for entry in archive.infolist()}
    if "xl/workbook.xml" not in sizes:
        raise BadData("the file is not an .xlsx or .xls workbook; save it as one, or check `format`")
    for what, size, limit in (
        ("content", sum(sizes.values()), MAX_WORKBOOK_XML_BYTES),
        ("text", sizes.get("xl/sharedstrings.xml", 0), MAX_SHARED_TEXT_BYTES),
        (
            "list of sheets",
            sizes["xl/workbook.xml"] + sizes.get("xl/_rels/workbook.xml.rels", 0),
            _MAX_INDEX_BYTES,
        ),
    ):
        if size > limit:
            raise BadData(
                f"the workbook's {what} unpacks to more than the limit of {limit // MB} MB; {_INSTEAD}"
            )


def check_sheet(content: bytes, name: str) -> None:
    """Refuses a grid that is too large, and a formula with no stored result, which would read as empty."""
    corner, needs_counting = (b"", 0), False
    with opened_zip(io.BytesIO(content)) as archive:
        entry = _sheet_entry(archive, name)
        for xml in _stretches(archive, entry):
            # The end of a stretch mostly holds its corner, which leaves no address to collect from the rest.
            corner = _far_corner(xml[-_END_BYTES:], corner)
            # One search, which seldom finds anything, is quicker than three.
            is_odd = _holds(xml, b"|".join([_address_beyond(*corner), _UNADDRESSED, _NO_RESULT]))
            corner = _far_corner(xml, corner) if is_odd else corner
            _check_grid(name, corner[1], _column_number(corner[0]))
            needs_counting = needs_counting or (is_odd and _holds(xml, _UNADDRESSED))
            if is_odd and _holds(xml, _NO_RESULT) and (cell := _UNCALCULATED.search(xml)):
                formula = f"the formula in cell {(cell[1] + cell[2]).decode()}" if cell[1] else "a formula"
                reason = f"{formula} was never calculated; open the workbook in Excel and save it"
                raise BadData(BadRow(reason, int(cell[2]) if cell[2] else None))
        if needs_counting:
            with archive.open(entry) as stream:
                _count_cells(stream, name)


def _check_grid(name: str, rows: int, columns: int) -> None:
    if columns * rows > MAX_SHEET_CELLS:
        raise BadData(
            f"sheet {name!r} spans at least {rows:,} rows by {columns:,} columns, past the limit of "
            f"{MAX_SHEET_CELLS:,} cells; clear any stray cell far from the table, or {_INSTEAD}"
        )


def _count_cells(stream: IO[bytes], name: str) -> None:
    """Far slower than a search for addresses."""
    row = column = cell_row = rows = columns = 0

    def on_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, cell_row, rows, columns
        tag = tag.rpartition(":")[2]
        if tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag == "c" and (address := attributes.get("r")):
            letters = address.rstrip(digits)
            cell_row, column = int(address[len(letters) :]), _column_number(letters[:8].upper().encode())
        elif tag == "c":
            cell_row, column = row, column + 1
        elif tag in ("v", "is") and (cell_row > rows or column > columns):
            rows, columns = max(rows, cell_row), max(columns, column)
            _check_grid(name, rows, columns)

    parser = expat.ParserCreate()
    parser.StartElementHandler = on_element
    try:
        parser.ParseFile(stream)
    except (expat.ExpatError, ValueError) as error:
        raise BadData(f"the workbook is damaged: sheet {name!r} cannot be read ({error})") from None


def _sheet_entry(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    entries = {entry.filename.lower(): entry for entry in archive.infolist()}
    try:
        sheets = ElementTree.fromstring(archive.read(entries["xl/workbook.xml"])).iterfind(".//{*}sheet")
        sheet = next(sheet for sheet in sheets if sheet.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read(entries["xl/_rels/workbook.xml.rels"]))
        target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
        return entries["xl/" + target.lower().removeprefix("/").removeprefix("xl/")]
    except KeyError, StopIteration, ElementTree.ParseError:
        raise BadData(f"the workbook is damaged: sheet {name!r} is listed but missing") from None


def _stretches(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(entry) as stream:
        overlap = b""  # so that a cell on the boundary is seen whole
        while block := stream.read(_STRETCH_BYTES):
            yield overlap + block
            overlap = block[-1024:]


def _holds(xml: bytes, pattern: bytes) -> bool:
    """Arrow searches several times faster than `re` does, but does not say what it found."""
    return pc.match_substring_regex(pa.scalar(xml, pa.binary()), pattern).as_py()


def _far_corner(xml: bytes, known: tuple[bytes, int]) -> tuple[bytes, int]:
    """The last column and the last row, of the `known` corner and the cells in `xml`."""
    addresses = _ANY_ADDRESS.findall(xml)
    columns = {letters[:8].upper() for letters, _ in addresses}
    rows = {int(number[:12]) for _, number in addresses}
    return max({known[0], *columns}, key=_column_number), max({known[1], *rows})


def _address_beyond(column: bytes, row: int) -> bytes:
    return _ADDRESS % (rb"(?i:%b\d+|[A-Z]+%b)" % (_after(column, b"AZ"), _after(b"%d" % row, b"09")))


def _after(last: bytes, alphabet: bytes) -> bytes:
    """A pattern for the numerals after `last`, given the first and last characters of their alphabet."""
    low, high = alphabet
    anything = b"[%c-%c]" % (low, high)
    higher = [
        b"%b[%c-%c]%b" % (last[:place], character + 1, high, anything * (len(last) - place - 1))
        for place, character in enumerate(last)
        if character < high
    ]
    longer = b"%b{%d,}" % (anything, len(last) + 1)
    return b"(?:%b)" % b"|".join([*higher, longer])


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number
