"""Seeded order files of several shapes and formats, with the totals that a right load gives."""

import csv
import gzip
import json
import random
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
lazy import openpyxl

TOOLS = Path(__file__).parents[1] / ".tools"

Row = dict[str, Any]

_WORDS = ["pallet", "dock", "urgent", "Zürich", "gate", "invoice", "partial", "north", "signed", "cold,dry"]
_NOTES = [None, "leave at door", "call first, then ring", 'the "blue" one', "café Zürich", "fragile"]


class ControlTotals(NamedTuple):
    rows: int
    order_ids: int
    amount: Decimal


def _core(order_id: int, chance: random.Random) -> Row:
    return {"order_id": order_id, "amount": Decimal(chance.randrange(100, 9_000_000)).scaleb(-2)}


def _order(order_id: int, chance: random.Random) -> Row:
    ordered = datetime(2026, 1, 1) + timedelta(seconds=chance.randrange(31_000_000))
    return _core(order_id, chance) | {
        "customer_id": chance.randrange(1, 200_000),
        "ordered_at": ordered,
        "ship_date": ordered.date() + timedelta(days=chance.randrange(9)),
        "status": chance.choice(["new", "paid", "shipped", "returned", "cancelled"]),
        "country": chance.choice(["NL", "AU", "GB", "US", "DE", "JP", "BR", "NA"]),
        "quantity": chance.randrange(1, 40),
        "is_gift": chance.random() < 0.5,
        "note": chance.choice(_NOTES),
    }


def _cell(column: int, chance: random.Random) -> Any:
    number = chance.randrange(100_000)
    kinds = (number, Decimal(number).scaleb(-2), f"c{number}", date(2020, 1, 1) + timedelta(number % 2000))
    return kinds[column % 4]


def _wide(columns: int, filled: float) -> Callable[[int, random.Random], Row]:
    def row(order_id: int, chance: random.Random) -> Row:
        cells = {f"c{n}": _cell(n, chance) if chance.random() < filled else None for n in range(columns - 2)}
        return _core(order_id, chance) | cells

    return row


def _long_text(order_id: int, chance: random.Random) -> Row:
    lines = (" ".join(chance.choices(_WORDS, k=60)) for _ in range(chance.randrange(1, 9)))
    return _core(order_id, chance) | {"remarks": "\n".join(lines)}


SHAPES = {
    "orders": _order,
    "wide": _wide(100, 1),
    "widest": _wide(500, 1),
    "sparse": _wide(40, 0.1),
    "text": _long_text,
}


def _write_delimited(file: Any, rows: Iterator[Row], delimiter: str = ",") -> None:
    def text(value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        return str(value).replace(".", ",") if delimiter == ";" and isinstance(value, Decimal) else value

    with file:
        writer, first = csv.writer(file, delimiter=delimiter, lineterminator="\n"), next(rows)
        writer.writerows([first, map(text, first.values())])
        writer.writerows(map(text, row.values()) for row in rows)


def _json(row: Row) -> str:
    return json.dumps(row, default=lambda value: float(value) if isinstance(value, Decimal) else str(value))


def _write_workbook(path: Path, rows: Iterator[Row]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet, first = book.create_sheet("orders"), next(rows)
    for row in (first, first.values(), *(each.values() for each in rows)):
        sheet.append(list(row))
    book.save(path)


def _write_zipped_parquet(path: Path, rows: Iterator[Row]) -> None:
    archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open(path.stem, "w") as member:
        pq.write_table(pa.Table.from_pylist(list(rows)), member, compression="none")


def _text_file(path: Path) -> Any:
    return path.open("w", newline="", encoding="utf-8")


def _packed_file(path: Path) -> Any:
    return gzip.open(path, "wt", 6, "utf-8", newline="")


WRITERS: dict[str, Callable[[Path, Iterator[Row]], object]] = {
    "csv": lambda path, rows: _write_delimited(_text_file(path), rows),
    "semicolon.csv": lambda path, rows: _write_delimited(_text_file(path), rows, ";"),
    "csv.gz": lambda path, rows: _write_delimited(_packed_file(path), rows),
    "jsonl": lambda path, rows: path.write_text("".join(f"{_json(row)}\n" for row in rows)),
    "json": lambda path, rows: path.write_text("[" + ",\n".join(map(_json, rows)) + "]"),
    "parquet": lambda path, rows: pq.write_table(pa.Table.from_pylist(list(rows)), path),
    "parquet.zip": _write_zipped_parquet,
    "xlsx": _write_workbook,
}


@dataclass(frozen=True)
class Dataset:
    files: int
    rows: int  # in each file
    format: str = "csv"
    shape: str = "orders"
    first_id: int = 1
    id_step: int = 1
    shuffled: bool = False  # whether the ids come in no order, across all the files

    @property
    def name(self) -> str:
        ids = f"{self.first_id}{f'by{self.id_step}' * (self.id_step > 1)}{'shuffled' * self.shuffled}"
        return f"{self.shape}-{self.files}x{self.rows}-{ids}-{self.format.replace('.', '-')}"

    @property
    def ids(self) -> range:
        return range(self.first_id, self.first_id + self.files * self.rows * self.id_step, self.id_step)

    @property
    def folder(self) -> Path:
        """Written on first use, and kept."""
        folder = TOOLS / "benchmark-data" / self.name
        if not folder.with_suffix(".json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            folder.with_suffix(".json").write_text(json.dumps(str(self._write(folder))))
        return folder

    @property
    def totals(self) -> ControlTotals:
        amount = Decimal(json.loads(self.folder.with_suffix(".json").read_text()))
        return ControlTotals(len(self.ids), sum(self.ids), amount)

    def _write(self, folder: Path) -> Decimal:
        chance, amount = random.Random(self.first_id), Decimal(0)

        def rows(ids: Iterable[int]) -> Iterator[Row]:
            nonlocal amount
            for order_id in ids:
                row = SHAPES[self.shape](order_id, chance)
                amount += row["amount"]
                yield row

        ids = chance.sample(self.ids, len(self.ids)) if self.shuffled else self.ids
        for start in range(0, len(ids), self.rows):
            path = folder / f"orders_{self.ids[start]:010}.{self.format}"
            WRITERS[self.format](path, rows(ids[start : start + self.rows]))
        return amount
