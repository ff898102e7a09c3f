"""Takes the rows of a file's old version out of the table."""

from collections.abc import Sequence

from shared.common.errors import BadData
from shared.databases.base import Session
from shared.sinks.table.deletes import delete_rows
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.own_tables import FILE_COLUMN, REJECTS, chunks, marks
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.writer import TableWriter
from shared.sources.files.entries import UNREAD, Action, Change, Status


class Removal:
    """Removes corrected files' old rows in one transaction. Make it beforehand: it may need an index."""

    def __init__(
        self, pipeline: FilePipeline, writer: TableWriter, schema: TableSchema, changes: Sequence[Change]
    ) -> None:
        self.pipeline, self.writer, self.schema, self.changes = pipeline, writer, schema, changes
        self.ids = [each.replaced.rows_id for each in changes if each.replaced and each.replaced.rows_id]
        # Made at the first need, so that a table which is only added to never pays for it.
        if self.ids and schema.created and schema.has_file_column:
            with pipeline.database.transaction() as session:
                pipeline.sink.lock(session)
                session.ensure_index(writer.table.name, [FILE_COLUMN])

    def before_writing(self, session: Session) -> None:
        """Forget the old rejects, and delete the old rows unless the mode overwrites them."""
        self._forget_rejects(session)
        self.writer.mode.supersede(session, self.ids)
        if self.schema.has_file_column or not self.pipeline.evolution.sink.traits.adds:
            return
        for change in self.changes:
            if change.replaced and change.replaced.rows_path is not None:
                self._delete_by_path(session, change)

    def after_writing(self, session: Session) -> None:
        """Delete the old rows that no new row has overwritten."""
        if self.writer.mode.remove_superseded(session):
            self.pipeline.ledger.mark_all_again(session)

    def _forget_rejects(self, session: Session) -> None:
        if self.pipeline.source.bad_rows == "fail":
            return
        earlier = (each.before.content for each in self.changes if each.before and _reads_again(each))
        rejects = self.pipeline.stream.own.name(REJECTS)
        for ids in chunks([content.rows_id for content in earlier if content and content.rows_id]):
            session.execute(f"DELETE FROM {rejects} WHERE rows_id IN ({marks(ids)})", ids)

    def _delete_by_path(self, session: Session, change: Change) -> None:
        old, column = change.replaced, self.pipeline.path_column(self.schema)
        assert old is not None and column is not None and change.before is not None
        same_path = self.pipeline.database.equals_exactly(column)
        found = delete_rows(session, self.writer.table, same_path, [old.rows_path])
        if old.content_hash != UNREAD and found > old.row_count:
            raise BadData(
                f"{found} rows have its path in {column}, but it had only {old.row_count}, so replacing "
                "them would delete the rows of another file. Delete its old rows yourself, then run "
                f"`lakeload state {self.pipeline.name} --forget PATH`"
            )
        if old.content_hash == UNREAD and not found and change.before.status is not Status.AGAIN:
            raise BadData(
                f"it has changed since start_from skipped it, but no row has its path in {column}. Delete "
                f"any old rows yourself, then run `lakeload state {self.pipeline.name} --forget PATH`"
            )


def _reads_again(change: Change) -> bool:
    merged_again = change.action is Action.LOADED and change.before and change.before.status is Status.AGAIN
    return bool(change.replaced or merged_again)
