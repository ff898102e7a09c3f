"""What people do to a source table, and to the way that a pipeline reads it."""

import itertools

from tests.campaign.operator import advice
from tests.campaign.operator.changes import change, reads_rows, replaces
from tests.campaign.operator.row_feed import ALL_COLUMNS

QUERIES = [
    None,  # the table itself
    f"SELECT {ALL_COLUMNS} FROM {{}}",
    f"select {ALL_COLUMNS} from {{}}",
    f"SELECT {ALL_COLUMNS}, spare FROM {{}}",
    f"SELECT {ALL_COLUMNS} FROM {{}} WHERE id > 0",
]


def _has_rows_to_spare(feed):
    return reads_rows(feed) and len(feed.rows) > 4


def _can_repeat_ids(feed):
    """An append cannot where the id is the cursor, or has become the table's key."""
    appends = _has_rows_to_spare(feed) and feed.site.mode == "append" and feed.cursor
    return feed.cursor == feed.site.scenario.source == "stamp" if appends else _has_rows_to_spare(feed)


def _appends_by_id(feed):
    return reads_rows(feed) and feed.cursor == "id" and feed.site.mode == "append"


@change("edit the query, or change between table and query", reads_rows, 4)
def edit_query(operator, feed):
    feed.query = feed.random.choice([each for each in QUERIES if each != feed.query])
    operator.run_edited()


@change("rename the source table", reads_rows)
def rename_table(operator, feed):
    feed.database.rename_table(feed.table, name := feed.site.new_name(feed.table))
    feed.table = name
    operator.run_edited()


@change("rename the source database", lambda feed: reads_rows(feed) and feed.database.dialect == "sqlite")
def rename_database(operator, feed):
    feed.database.rename_file()
    operator.run_edited()


@change("change the cursor's column", lambda feed: reads_rows(feed) and feed.cursor and not feed.has_updates)
def change_cursor(operator, feed):
    feed.cursor = "stamp" if feed.cursor == "id" else "id"
    feed.source_options.pop("start_from", None)
    operator.run(advice.set_watermark)


@change("update rows", lambda feed: _can_repeat_ids(feed) and feed.cursor != "id", 2)
def update(operator, feed):
    feed.write([feed.row(id) for id in feed.random.sample(list(feed.rows), 2)])
    feed.has_updates = True
    operator.run()


@change("delete the newest row", _has_rows_to_spare)
def delete_newest(operator, feed):
    feed.delete([max(feed.rows.values(), key=lambda row: row.version).id])
    operator.run()


@change("delete most rows on purpose", _has_rows_to_spare)
def delete_most(operator, feed):
    feed.delete(sorted(feed.rows)[:-2])
    operator.run(*[advice.command("accept")] * (replaces(feed) and len(feed.in_sink) >= 100))


@change(
    "empty the source by mistake, then refill it",
    lambda feed: reads_rows(feed) and (feed.cursor or feed.site.mode != "append"),
    2,
)
def empty(operator, feed):
    operator.run()
    feed.database.sql(f"DELETE FROM {feed.table}")
    operator.run_unanswered()
    feed.store(feed.rows.values())
    operator.run()


def _lose_newest(feed):
    lost = sorted(feed.rows)[-feed.random.randint(1, min(20, len(feed.rows) // 2)) :]
    feed.delete(lost)
    return lost


@change("restore the source, whose ids go on", _has_rows_to_spare)
def restore(operator, feed):
    _lose_newest(feed)
    operator.run_unanswered()
    feed.arrive()
    operator.run()


@change("restore the source, which uses ids again", _can_repeat_ids, 2)
def restore_and_reuse(operator, feed):
    operator.run()
    lost = _lose_newest(feed)
    if feed.random.random() < 0.5:
        operator.run()
    feed.write([feed.row(id) for id in lost] + feed.new_rows())
    feed.has_updates = True
    operator.run()


def reuse_ids_unseen(feed):
    """Restore an append's source, and let it grow past the watermark. Tells whether the feed suits that."""
    if suits := _appends_by_id(feed) and _has_rows_to_spare(feed):
        feed.ids = itertools.chain(lost := _lose_newest(feed), feed.ids)
        feed.arrive(len(lost) + 2)
    return suits
