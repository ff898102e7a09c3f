"""A pipeline goes from full loads to incremental ones, or back."""

from tests.campaign.operator import advice
from tests.campaign.operator.changes import change, reads_files, reads_rows, replaces, writes_table

# A cursor and a mode. In each, the table has an id once.
WAYS_TO_COPY = [(None, "replace"), (None, "upsert"), ("id", "append"), ("id", "upsert")]


def _has_table_to_itself(feed):
    return writes_table(feed) and len(feed.site.feeds) == 1 and not feed.site.other_rows


def _can_switch_files(feed):
    return (
        reads_files(feed) and _has_table_to_itself(feed) and feed.site.mode != "upsert" and not feed.has_twins
    )


def _can_switch_rows(feed):
    has_ids_once = reads_rows(feed) and feed.site.scenario.source != "stamp"
    return has_ids_once and _has_table_to_itself(feed) and (feed.cursor, feed.site.mode) in WAYS_TO_COPY


def _answers_to_a_replace(feed):
    return [advice.command("accept")] * (replaces(feed) and len(feed.in_sink) >= 100)


@change("change between append and replace", _can_switch_files)
def switch_files(operator, feed):
    feed.site.mode = "append" if replaces(feed) else "replace"
    feed.deliveries = feed.present
    feed.source_options.pop("max_files", None)
    feed.delete_copies()
    operator.run(*_answers_to_a_replace(feed))


@change("add or remove the cursor, or change the mode", _can_switch_rows, 2)
def switch_rows(operator, feed):
    others = [each for each in WAYS_TO_COPY if each != (feed.cursor, feed.site.mode)]
    feed.cursor, feed.site.mode = feed.random.choice(others)
    feed.site.cursor = feed.cursor
    operator.note(f"cursor: {feed.cursor}, mode: {feed.site.mode}")
    for option in ("max_rows", "lookback"):
        feed.source_options.pop(option, None)
    appends = feed.site.mode == "append"
    operator.run(*[advice.set_watermark] * appends, *_answers_to_a_replace(feed))
