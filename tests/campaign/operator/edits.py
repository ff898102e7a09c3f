"""What people do to pipelines.yaml, and to the places that it names."""

from tests.campaign.operator import advice
from tests.campaign.operator.changes import (
    change,
    reads_files,
    reads_rows,
    replaces,
    writes_lake,
    writes_table,
)
from tests.campaign.operator.feed import COLUMNS
from tests.campaign.operator.places import Database, copy_all
from tests.campaign.operator.row_feed import STAMPS

DEFAULT_SCHEMAS = {"sqlite": "main", "postgresql": "public", "mssql": "dbo"}


def _has_cursor(feed):
    return reads_rows(feed) and feed.cursor


def _always(feed):
    return True


# Options that change no row: where each goes, the feeds that it suits, and its values.
HARMLESS = {
    "schedule": ("options", _always, ["0 * * * *", "0 2 * * *"]),
    "timezone": ("options", _always, ["Europe/Berlin", "America/New_York"]),
    "max_parallel": ("options", _always, [1, 8]),
    "on_arrival": ("options", reads_files, [True]),
    "extra_columns": ("options", writes_table, [{"origin": "shop"}, {"run": "{run_id}"}]),
    "exclude": ("source_options", reads_files, ["*.bak", "old/"]),
    "max_files": ("source_options", lambda feed: reads_files(feed) and not replaces(feed), [1, 2]),
    "encoding": ("source_options", reads_files, ["utf-8"]),
    "delimiter": ("source_options", reads_files, [","]),
    "null_values": ("source_options", reads_files, [["NULL"]]),
    "columns": ("source_options", reads_files, [{"note": {"type": "text"}}]),
    "bad_rows": ("source_options", lambda feed: reads_files(feed) and writes_table(feed), ["skip"]),
    "lookback": ("source_options", _has_cursor, ["0s", "1m", "2h", "7d"]),
    "max_rows": ("source_options", _has_cursor, [3, 50]),
    "max_shrink": ("sink_options", _always, ["50%"]),
    "new_columns": ("sink_options", lambda feed: reads_rows(feed) and writes_table(feed), ["add"]),
    "post_sql": ("sink_options", writes_table, ["SELECT 1"]),
    "file_size": ("sink_options", lambda feed: _has_cursor(feed) and writes_lake(feed), ["1MB"]),
}


@change("set or remove an option that changes no row", weight=5)
def edit_option(operator, feed):
    option = feed.random.choice([name for name, (_, suits, _) in HARMLESS.items() if suits(feed)])
    where, _, values = HARMLESS[option]
    options = getattr(feed, where)
    if options.pop(option, None) is None:
        options[option] = feed.random.choice(values)
    operator.note(f"{option}: {options.get(option)}")
    operator.run()


@change("rename a pipeline or a connection")
def rename_pipeline(operator, feed):
    owner, name = feed.random.choice(
        [(feed, "name"), (feed, "connection_name"), (feed.site.sink, "connection_name")]
    )
    setattr(owner, name, feed.site.new_name(getattr(owner, name)))
    operator.run()


@change("rotate the sink's secret", writes_table, 0.5)
def rotate_secret(operator, feed):
    sink = feed.site.sink
    sink.setting = feed.site.new_name(sink.setting)
    if sink.database.dialect == "postgresql":  # the tests' server takes any password
        user, _, host = sink.database.url.removeprefix("postgresql://").partition("@")
        if user == "postgres" or user.startswith("postgres:rotated"):
            sink.database.url = f"postgresql://postgres:rotated{feed.site.number()}@{host}"
    operator.run()


@change("spell the sink another way", lambda feed: writes_lake(feed) or feed.site.scenario.dialect != "mysql")
def respell_sink(operator, feed):
    sink = feed.site.sink
    other = "/{}" if writes_lake(feed) else DEFAULT_SCHEMAS[sink.database.dialect] + ".{}"
    sink.spelling = other if sink.spelling == "{}" else "{}"
    operator.run()


@change(
    "rename the sink's database",
    lambda feed: writes_table(feed) and feed.site.scenario.dialect == "sqlite",
    0.5,
)
def rename_sink_database(operator, feed):
    feed.site.sink.database.rename_file()
    operator.run()


@change("rename the source's folder or container", reads_files, 2)
def rename_source(operator, feed):
    old, feed.storage = feed.storage, feed.site.new_storage(feed.tag)
    old.move_all(feed.storage) if feed.random.random() < 0.5 else copy_all(old, feed.storage)
    operator.run_edited()


@change("rename the sink's table or folder", weight=2)
def rename_sink(operator, feed):
    feed.site.sink.rename(feed.site.new_name("orders"))
    operator.run_edited()


@change("set, change or remove the id", weight=2)
def edit_id(operator, feed):
    if feed.options.pop("id", None) is None or feed.random.random() < 0.3:
        feed.options["id"] = feed.site.new_name("id")
    operator.run_edited()


@change("set or remove ledger_schema", writes_table, 1.5)
def edit_ledger_schema(operator, feed):
    site = feed.site
    site.sink.has_moved = True
    if site.sink.connection_options.pop("ledger_schema", None) is None:
        is_database = site.scenario.dialect == "mysql"
        schema = Database(site, "mysql", "").url.rpartition("/")[2] if is_database else "etl"
        site.sink.connection_options["ledger_schema"] = schema
    operator.run_edited()


@change("change the lake's format", lambda feed: writes_lake(feed) and not replaces(feed))
def edit_format(operator, feed):
    sink = feed.site.sink
    old, sink.format = sink.format, "csv" if sink.format == "parquet" else "parquet"

    def set_back(feed, message):
        if offered := "set sink.format back" in message:
            sink.format = old
        return offered

    operator.run(advice.carry_over, set_back)


def _can_add(feed):
    return not replaces(feed) and feed.site.unused_tags


@change("add a second source", lambda feed: _can_add(feed) and len(feed.site.feeds) == 1, 1.5)
def add_pipeline(operator, feed):
    feed.site.add_feed()
    operator.run(*[advice.unrelated] * bool(feed.site.other_rows or feed.site.was_taken_over))


@change("remove a pipeline", lambda feed: len(feed.site.feeds) > 1)
def remove_pipeline(operator, feed):
    feed.site.retire(feed)
    operator.run()


@change("swap a source for an unrelated one", _can_add)
def swap_source(operator, feed):
    feed.site.retire(feed)
    feed.site.add_feed().name = feed.name
    operator.run(advice.unrelated)


@change(
    "add a replace beside a pipeline, then take it out",
    lambda feed: writes_table(feed) or replaces(feed),
    0.5,
)
def add_replace(operator, feed):
    site, pipeline = feed.site, feed.site.pipeline(feed)
    source = {key: value for key, value in feed.config().items() if key != "cursor"}
    sink = {key: value for key, value in pipeline["sink"].items() if key not in ("order_by", "key")}
    site.extra_pipelines["rival"] = {"id": "rival", "source": source, "sink": sink | {"mode": "replace"}}
    operator.run_refused("rival")
    site.extra_pipelines.clear()
    operator.run()


def _begin_new_sink(site):
    site.sink.name, site.other_rows, site.was_taken_over = site.new_name("orders"), [], False
    for feed in site.feeds:
        feed.start_again()
        feed.source_options.pop("start_from", None)


@change("point at a new, empty sink", weight=0.5)
def new_sink(operator, feed):
    _begin_new_sink(feed.site)
    twins = reads_files(feed) and any(each.has_twins for each in feed.site.feeds)
    operator.run(*[advice.source_option("duplicates", "load")] * twins)


def _can_take_over(feed):
    site = feed.site
    return (
        writes_table(feed)
        and site.mode == "append"
        and len(site.feeds) == 1
        and (reads_files(feed) or feed.cursor)
    )


@change("take over a table that Data Factory has filled", _can_take_over, 0.7)
def take_over(operator, feed):
    """It ends the history for files, since lakeload knows nothing of those that start_from leaves out."""
    site, database = feed.site, feed.site.sink.database
    _begin_new_sink(site)
    feed.options.pop("extra_columns", None)
    feed.loaded()
    site.was_taken_over = True
    database.sql(
        f"CREATE TABLE {site.sink.name} (id int, version int, note varchar(40), "
        f"stamp {STAMPS[database.dialect]}, spare int, origin varchar(9), run varchar(99))"
    )
    if reads_files(feed):
        database.insert(site.sink.name, ", ".join(COLUMNS), feed.in_sink)
        answer, operator.is_done = advice.start_from(feed.storage.now()), True
    else:
        feed.store(feed.in_sink, database, site.sink.name)
        answer = advice.set_watermark
    feed.arrive()
    operator.run(answer)
