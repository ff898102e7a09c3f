"""Compares a lake's files with the database that their rows came from."""

from collections.abc import Iterator

from shared.control.clock import utc_now
from shared.engine.audit import Audit, Fault
from shared.sinks.lake.cursor_memory import CHECKPOINT
from shared.sinks.lake.verify.sink import PART, Damaged, LakeSide
from shared.storage.base import LakeFile
from shared.transform.extra_columns import Extras
from shared.verify.causes import Causes, Written
from shared.verify.comparer import Rows, Rules, compare
from shared.verify.database_source import DatabaseSide, appended_layout
from shared.verify.extra_columns import constants, stamps, with_constants
from shared.verify.messages import LAST_WINDOW


def check_rows_in_lake(sink: LakeSide, source: DatabaseSide, audit: Audit) -> None:
    """Look for each written file and, with `deep`, compare its rows."""
    replaces = sink.options.traits.replaces
    files, count = (_snapshot if replaces else _parts)(sink, audit)
    if not audit.deep:
        audit.not_checked("the rows in the files that were written; --deep compares them")
        return
    extras = Extras(source.relation.pipeline.extra_columns)
    added = constants(extras, LakeFile("", 0, utc_now(), ""), stamps(extras, audit))
    columns = {column.name: column for column in (*source.columns, *added)}
    layout = appended_layout(
        columns, source.relation.key, source, source.cursor.name if source.cursor else None
    )
    causes = Causes(source, sink, layout, Written(count or 0, count, is_sum=True), audit)

    def held() -> Iterator[Rows]:
        for file in files:
            for batch in sink.batches(file, columns):
                yield from source.held(with_constants(batch, added), source.cursor)

    def both() -> Iterator[Rows]:
        for rows in source.rows():
            yield Rows(with_constants(rows.batch, added), rows.role, rows.origin)
        yield from held()

    try:
        if replaces and source.options.is_dated:
            causes.check_count(sum(rows.batch.num_rows for rows in held()))
            audit.not_checked(LAST_WINDOW)
        else:
            causes.report(compare(layout, Rules(repeats=not replaces and not source.is_incremental), both))
    except Damaged as error:
        audit.found(Fault.OUTPUT, None, str(error))


def _parts(sink: LakeSide, audit: Audit) -> tuple[list[LakeFile], int | None]:
    """The files of an append, which are numbered without gaps, and their rows if each commit is known."""
    count, totals, present = (
        (sink.destination.outbox.peek(CHECKPOINT) or {}).get("files", 0),
        sink.destination.outbox.totals(None),
        sink.files(),
    )
    numbers = {path: int(found["number"]) for path in present if (found := PART.search(path))}
    for number in sorted({*range(1, count + 1)} - {*numbers.values()}):
        audit.found(Fault.OUTPUT, None, f"part-{number:08} is gone from {sink.options.path}")
    sink.note_other_files(present.keys() - numbers.keys(), audit)
    audit.checked.append(f"the presence of each file that was written ({count:,})")
    return [present[path] for path in sorted(numbers)], totals.rows if totals.files == count else None


def _snapshot(sink: LakeSide, audit: Audit) -> tuple[list[LakeFile], int | None]:
    """The file of a replace, and its rows if they were recorded."""
    present, recorded = sink.files(), (sink.destination.outbox.peek(CHECKPOINT) or {}).get("rows", {})
    newest = max(present, key=lambda path: present[path].modified, default=sink.options.path)
    path, count = next(iter(recorded.items()), (newest, None))
    audit.checked.append(f"the presence of {path}")
    if (file := present.get(path) or sink.lake.stat(path)) is None:
        audit.found(
            Fault.OUTPUT, None, f"{path} is gone from the lake; `lakeload run {audit.name}` writes it"
        )
    return [file] if file else [], count
