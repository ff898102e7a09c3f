"""An edit that would load rows again stops first, and each way on that it names works."""

import io
import shutil
import zipfile
from contextlib import closing

import pytest

from shared.engine.workspace import Workspace
from shared.operations.carry_over import carry_over
from tests.support.command import advised, follow, lakeload
from tests.support.databases import unique_name
from tests.support.project import Project
from tests.support.site import Site

FIRST, EDITED = "SELECT id FROM src", "SELECT id, name FROM src"


def edited(project, **options):
    """Loads two rows, adds a third to the source, and edits the query."""
    project.copy(query=FIRST, cursor="id", **options)
    assert project.copied() == 2
    project.insert((3, "Cy"))
    project.copy(query=EDITED, cursor="id", **options)
    return project.failure()


def rename_table(project, old, new):
    mssql = project.database.dialect == "mssql"
    project.sql(
        f"EXEC sp_rename '{old}', '{new}', 'OBJECT'" if mssql else f"ALTER TABLE {old} RENAME TO {new}"
    )


def move_inbox(project):
    project.inbox = project.inbox.rename(project.inbox.with_name("landing"))
    project.connections["lake"] = {"folder": "landing"}


def test_an_edited_query_stops_until_its_watermark_is_carried_over(copying):
    message = edited(copying)
    assert copying.rows() == [(1,), (2,)]
    follow(copying, message, "--carry-over")
    assert copying.copied() == 1
    assert copying.rows() == [(1, None), (2, None), (3, "Cy")]


def test_check_and_a_dry_run_tell_of_the_stop_and_of_its_cure(lite):
    message = edited(lite)
    for command in (["check"], ["run", "--dry-run"]):
        result = lakeload(*command, project=lite)
        assert result.code == 1 and message in " ".join((result.out + result.err).split())
    lite.copy(advised(message, "carry_over"), query=EDITED, cursor="id")
    assert lakeload("check", project=lite).code == 0
    assert "after 2" in lakeload("run", "--dry-run", project=lite).out
    assert (lite.copied(), lite.ids()) == (1, [1, 2, 3])


@pytest.mark.parametrize("option", ["carry_over", "unrelated_rows"])
def test_an_answer_that_stays_in_the_file_does_not_answer_for_the_next_edit(lite, option):
    answer = advised(edited(lite), option)
    lite.copy(answer, query=EDITED, cursor="id")
    lite.load()
    before = lite.rows()
    lite.copy(answer, query=EDITED.lower(), cursor="id")
    assert "Nothing was changed" in lite.failure()
    assert lite.rows() == before


@pytest.mark.parametrize("edit", ["id", "ledger_schema"])
def test_an_old_unrelated_rows_does_not_answer_for_an_edit_that_is_undone(embedded, edit):
    embedded.sql("CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (1)")
    embedded.write("a.csv", "id\n2\n")
    answer = advised(embedded.failure(), "unrelated_rows")
    embedded.configure(sink=answer)
    embedded.load()
    for value in ("etl", None):
        embedded.connections["warehouse"]["ledger_schema"] = value if edit == "ledger_schema" else None
        embedded.configure(sink=answer, id=value if edit == "id" else None)
        follow(embedded, embedded.failure(), "--carry-over")
        assert (embedded.load(), embedded.rows()) == ((0, 0), [(1,), (2,)])


def test_after_a_trial_elsewhere_a_pipeline_can_take_over_from_data_factory(lite):
    lite.copy({"table": "trial"}, cursor="id")
    lite.load()
    lite.sql("CREATE TABLE orders (id int, name varchar(20))", "INSERT INTO orders VALUES (1, 'Ann')")
    lite.copy(cursor="id")
    follow(lite, lite.failure(), "--set", VALUE="1")
    assert (lite.copied(), lite.ids()) == (1, [1, 2])


@pytest.mark.parametrize("answer", [["--carry-over"], ["--set", "2"]])
def test_undoing_an_edit_does_not_resume_the_old_watermark(lite, answer):
    edited(lite)
    assert lakeload("state", "orders", *answer, "--yes", project=lite).code == 0
    assert lite.copied() == 1
    lite.insert((4, "Di"))
    lite.copy(query=FIRST, cursor="id")
    follow(lite, lite.failure(), "--carry-over")
    assert (lite.copied(), lite.ids()) == (1, [1, 2, 3, 4])


@pytest.mark.parametrize("edit", ["id", "ledger_schema"])
def test_undoing_an_edit_does_not_resume_a_ledger_whose_rows_were_replaced(embedded, edit):
    for number, (value, mode) in enumerate([(None, "append"), ("etl", "replace"), (None, "append")]):
        embedded.write(f"{number}.csv", f"id\n{number}\n")
        embedded.connections["warehouse"]["ledger_schema"] = value if edit == "ledger_schema" else None
        embedded.configure(sink={"mode": mode}, id=value if edit == "id" else None)
        if number == 2:
            choices = embedded.failure().split("To go on")[1:]
            follow(embedded, next(it for it in choices if "(etl)" in it or len(choices) == 1), "--carry-over")
        embedded.load()
    assert embedded.rows() == [(0,), (1,), (2,)]


def test_undoing_the_edit_of_an_upsert_that_now_appends_does_not_resume_the_old_watermark(lite):
    upsert, other = {"mode": "upsert", "key": "id"}, EDITED.lower()
    lite.sql("CREATE TABLE orders (id int, name varchar(20))")
    lite.copy(upsert, query=EDITED, cursor="id")
    lite.load()
    lite.insert((3, "Cy"))
    for sink in (upsert, {"mode": "append"}):
        lite.copy(sink, query=other, cursor="id")
        lite.load()
    lite.insert((4, "Di"))
    lite.copy({"mode": "append"}, query=EDITED, cursor="id")
    follow(lite, next(it for it in lite.failure().split("To go on")[1:] if other in it), "--carry-over")
    assert (lite.copied(), lite.ids()) == (1, [1, 2, 3, 4])


def test_an_append_can_be_carried_over_after_a_replace_that_was_refused(lite):
    lite.copy(cursor="id")
    lite.load()
    lite.copy({"mode": "replace"}, query=f"{EDITED} WHERE id < 0")
    assert "lakeload accept" in lite.failure()
    lite.insert((3, "Cy"))
    lite.copy(cursor="id")
    follow(lite, lite.failure(), "--carry-over")
    assert (lite.copied(), lite.ids()) == (1, [1, 2, 3])


def test_start_from_answers_only_if_it_lies_beyond_the_earlier_watermark(lite):
    assert "--carry-over" in edited(lite, start_from=1)
    lite.copy(query=EDITED, cursor="id", start_from=3)
    assert (lite.copied(), lite.ids()) == (1, [1, 2, 3])


def test_an_edit_is_noticed_though_post_sql_empties_the_table(lite):
    assert "--carry-over" in edited(lite, sink={"post_sql": "DELETE FROM orders"})


def test_an_edited_dated_query_goes_on_from_its_window(lite):
    query = "SELECT id{} FROM src WHERE {{window_start}} < '2020-01-01' AND {{window_end}} > '2020-01-01'"
    lite.copy({"mode": "append"}, query=query.format(""))
    assert lite.copied() == 2
    lite.copy({"mode": "append"}, query=query.format(", name"))
    follow(lite, lite.failure(), "--carry-over")
    assert (lite.copied(), lite.ids()) == (0, [1, 2])


def test_a_renamed_source_database_is_carried_over(lite):
    lite.copy(cursor="id")
    lite.load()
    lite.insert((3, "Cy"))
    lite.crm.close()
    lite.workspace.close()
    shutil.copy(lite.directory / "crm.db", lite.directory / "sales.db")
    lite.settings["CRM"] = "sqlite:///sales.db"
    lite.reopen()
    follow(lite, lite.failure(), "--carry-over")
    assert (lite.copied(), lite.ids()) == (1, [1, 2, 3])


@pytest.mark.parametrize("edit", ["folder", "table", "id", "ledger_schema"])
def test_files_load_once_through_an_edit(project, edit):
    project.write("a.csv", "id\n1\n")
    project.load()
    project.write("b.csv", "id,note\n2,new\n")
    table, schema = "sales" if edit == "table" else "orders", unique_name()
    if edit == "folder":
        move_inbox(project)
    elif edit == "table":
        rename_table(project, "orders", "sales")
    elif edit == "ledger_schema":
        project.connections["warehouse"]["ledger_schema"] = schema
    with_database = edit == "ledger_schema" and project.database.dialect == "mysql"
    project.sql(*[f"CREATE DATABASE {schema}"] * with_database)
    project.configure(sink={"table": table}, **({"id": "new"} if edit == "id" else {}))
    message = project.failure()
    assert project.rows(table) == [(1,)]
    follow(project, message, "--carry-over")
    assert project.load() == (1, 1)
    assert project.rows(table) == [(1, None), (2, "new")]
    assert lakeload("verify", project=project).code == 0
    project.sql(*[f"DROP DATABASE {schema}"] * with_database)


def test_going_back_to_the_first_ledger_schema_loads_nothing_again(embedded):
    for number, schema in enumerate([None, "etl", None]):
        embedded.write(f"{number}.csv", f"id\n{number}\n")
        embedded.connections["warehouse"]["ledger_schema"] = schema
        embedded.configure()
        if number:
            follow(embedded, embedded.failure(), "--carry-over")
        assert embedded.load() == (1, 1)
    assert embedded.rows() == [(0,), (1,), (2,)]


def test_two_workers_that_carry_a_ledger_to_another_schema_keep_it(embedded):
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    embedded.connections["warehouse"]["ledger_schema"] = "etl"
    embedded.configure()
    with closing(Workspace.open(embedded.config_path)) as other:
        for proposal in [carry_over(each, "orders") for each in (embedded.workspace, other)]:
            proposal.apply()
    assert (embedded.load(), embedded.rows()) == ((0, 0), [(1,)])


def test_another_search_path_loads_nothing_again(tmp_path, postgres_url):
    with Project(tmp_path, postgres_url) as project:
        project.write("a.csv", "id\n1\n")
        project.load()
        database = postgres_url.rpartition("/")[2]
        project.sql("CREATE SCHEMA etl", f"ALTER DATABASE {database} SET search_path = etl, public")
        project.write("b.csv", "id\n2\n")
        project.reopen()
        follow(project, project.failure(), "--carry-over")
        assert project.load() == (1, 1)
        assert project.rows("public.orders") == [(1,), (2,)]


def test_an_upsert_keeps_its_newest_rows_when_its_own_table_is_renamed(embedded):
    embedded.sql("CREATE TABLE orders (id int PRIMARY KEY, state text)")
    embedded.configure(sink={"mode": "upsert"})
    embedded.write("2.csv", "id,state\n1,new\n", "2026-01-02")
    embedded.load()
    embedded.delete("2.csv")
    embedded.write("1.csv", "id,state\n1,old\n", "2026-01-01")
    rename_table(embedded, "orders", "sales")
    embedded.configure(sink={"mode": "upsert", "table": "sales"})
    follow(embedded, embedded.failure(), "--carry-over")
    embedded.load()
    assert embedded.rows("sales") == [(1, "new")]


def test_a_table_that_data_factory_filled_is_not_loaded_again(copying):
    copying.sql("CREATE TABLE orders (id int, name varchar(20))", "INSERT INTO orders VALUES (1, 'Ann')")
    copying.copy(cursor="id")
    message = copying.failure()
    copying.copy(cursor="id", start_from=0)
    assert copying.failure() == message
    follow(copying, message, "--set", VALUE="1")
    assert (copying.copied(), copying.ids()) == (1, [1, 2])


@pytest.mark.parametrize("answer", ["start_from", "unrelated_rows", "--unrelated"])
def test_files_wait_for_a_word_about_rows_that_came_by_other_means(embedded, answer):
    embedded.sql("CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (1)")
    embedded.write("new.csv", "id\n2\n")
    message = embedded.failure()
    assert answer in message and embedded.rows() == [(1,)]
    if answer == "start_from":
        embedded.write("old.csv", "id\n1\n", "2025-01-01")
        embedded.configure(source={"start_from": "2026-01-01"})
    elif answer == "unrelated_rows":
        embedded.configure(sink=advised(message, answer))
    else:
        follow(embedded, message, answer)
    assert (embedded.load(), embedded.rows()) == ((1, 1), [(1,), (2,)])


def test_an_old_start_from_does_not_excuse_a_lost_ledger(embedded):
    embedded.configure(source={"start_from": "2020-01-01"})
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    embedded.sql(*(f"DROP TABLE {it}" for it in embedded.database.table_names() if it.name != "orders"))
    embedded.reopen()
    assert "a ledger that is gone" in embedded.failure()
    embedded.sql("DELETE FROM orders")
    assert (embedded.load(), embedded.rows()) == ((1, 1), [(1,)])


def files_from(folder, pattern="*.csv", **source):
    source = {"connection": folder, "files": pattern, **source}
    return {"source": source, "sink": {"connection": "warehouse", "table": "orders"}}


def test_a_second_source_a_new_name_and_a_wider_pattern_ask_nothing(embedded):
    embedded.connections["more"] = {"folder": "inbox/more"}
    for number, path in enumerate(["a.csv", "more/b.csv", "c.txt"]):
        embedded.write(path, f"id\n{number}\n")
    embedded.write_config(pipelines={"orders": files_from("lake")})
    embedded.load()
    embedded.write_config(pipelines={"second": files_from("more"), "sales": files_from("lake", "*.*")})
    assert (embedded.load("second"), embedded.load("sales")) == ((1, 1), (1, 1))
    assert embedded.rows() == [(0,), (1,), (2,)]


def test_a_pipeline_that_leaves_a_shared_ledger_does_not_load_its_files_again(embedded):
    embedded.write("north.csv", "id\n1\n")
    embedded.write("south.csv", "id\n2\n")
    pipelines = {name: files_from("lake", f"{name}*") for name in ("north", "south")}
    embedded.write_config(pipelines=pipelines)
    assert lakeload("run", project=embedded).code == 0
    pipelines["south"]["id"] = "own"
    embedded.write_config(pipelines=pipelines)
    follow(embedded, embedded.failure("south"), "--carry-over")
    assert lakeload("run", project=embedded).code == 0
    assert embedded.rows() == [(1,), (2,)]


def test_two_edited_pipelines_of_one_table_each_pick_their_own_earlier_state(lite):
    def configure(columns):
        sources = {
            name: {
                "connection": "crm",
                "query": f"SELECT {columns} FROM src WHERE id % 2 = {rest}",
                "cursor": "id",
            }
            for name, rest in [("even", 0), ("odd", 1)]
        }
        sink = {"connection": "warehouse", "table": "orders"}
        lite.write_config(pipelines={name: {"source": each, "sink": sink} for name, each in sources.items()})

    configure("id")
    assert lakeload("run", project=lite).code == 0
    lite.insert((3, "Cy"), (4, "Di"))
    configure("id, name")
    assert lakeload("state", "even", "--carry-over", "--yes", project=lite).code == 2
    follow(lite, next(it for it in lite.failure("even").split("To go on from")[1:] if "= 0" in it), "--from")
    follow(lite, lite.failure("odd"), "--carry-over")
    assert lakeload("run", project=lite).code == 0
    assert lite.ids() == [1, 2, 3, 4]


@pytest.mark.parametrize("edit", ["table", "ledger_schema"])
def test_each_pipeline_of_a_moved_table_is_stopped_though_it_has_lost_rows(embedded, edit):
    embedded.connections |= {name: {"folder": f"inbox/{name}"} for name in ("north", "south")}
    embedded.write("north/a.csv", "id\n1\n2\n")
    embedded.write("south/a.csv", "id\n3\n")
    pipelines = {name: files_from(name) for name in ("north", "south")}
    embedded.write_config(pipelines=pipelines)
    assert lakeload("run", project=embedded).code == 0
    embedded.sql("DELETE FROM orders WHERE id = 1")
    if edit == "table":
        rename_table(embedded, "orders", table := "sales")
    else:
        embedded.connections["warehouse"]["ledger_schema"], table = "etl", "orders"
    for each in pipelines.values():
        each["sink"]["table"] = table
    embedded.write_config(pipelines=pipelines)
    for name in pipelines:
        choices = embedded.failure(name).split("To go on")[1:]
        follow(
            embedded, next(it for it in choices if len(choices) == 1 or f"{name} to" in it), "--carry-over"
        )
        assert embedded.load(name) == (0, 0)
    assert embedded.rows(table) == [(2,), (3,)]


def test_each_pipeline_of_a_renamed_lake_folder_is_stopped(tmp_path, sqlite_url):
    with Site(tmp_path, sqlite_url) as site:
        for id, name in enumerate(["north", "south"]):
            site.sql(f"CREATE TABLE {name} (id int PRIMARY KEY)", f"INSERT INTO {name} VALUES ({id})")

        def export_to(path):
            sink = {"connection": "lake", "path": path}
            source = {"connection": "warehouse", "cursor": "id"}
            site.write_config(
                pipelines={it: {"source": source | {"table": it}, "sink": sink} for it in ("north", "south")}
            )

        export_to("first/")
        assert lakeload("run", project=site).code == 0
        site.rename("first", "out")
        export_to("out/")
        for name in ("north", "south"):
            follow(site, site.failure(name), "--carry-over")
            site.load(name)
        assert site.ids() == [0, 1]


def test_one_step_carries_over_a_whole_set_of_tables(lite):
    lite.change("CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO other VALUES (7)")
    tables = {"tables": ["*"], "source": {"connection": "crm", "cursor": "id"}}
    sink = {"connection": "warehouse", "table": "stg_{table}"}
    lite.write_config(sequences={"nightly": {"pipelines": [tables | {"sink": sink}]}})
    assert lakeload("run", project=lite).code == 0
    lite.insert((3, "Cy"))
    lite.crm.close()
    shutil.copy(lite.directory / "crm.db", lite.directory / "sales.db")
    lite.settings["CRM"] = "sqlite:///sales.db"
    lite.reopen()
    sink |= advised(lakeload("run", project=lite).err, "carry_over")
    lite.write_config(sequences={"nightly": {"pipelines": [tables | {"sink": sink}]}})
    assert lakeload("run", project=lite).code == 0
    assert (lite.rows("stg_src", ["id"]), lite.rows("stg_other")) == ([(1,), (2,), (3,)], [(7,)])


def test_pipelines_for_different_members_of_a_zip_both_load_and_an_edit_reloads_nothing(embedded):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("north.csv", "id\n1\n")
        archive.writestr("south.csv", "id\n2\n")
    embedded.write("a.zip", packed.getvalue())
    for ending in ("*", "*.csv"):
        pipelines = {name: files_from("lake", "*.zip", members=name + ending) for name in ("north", "south")}
        embedded.write_config(pipelines=pipelines)
        assert lakeload("run", project=embedded).code == 0
        assert embedded.rows() == [(1,), (2,)]


def test_an_edited_query_does_not_export_its_rows_again(site):
    site.sql("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)")
    site.export({"cursor": "id"}, {"path": "out/{run_time}/"})
    site.load()
    site.sql("INSERT INTO orders VALUES (2)")
    site.export(
        {"table": None, "query": "SELECT id FROM orders", "cursor": "id"}, {"path": "out/{run_time}/"}
    )
    follow(site, site.failure(), "--carry-over")
    assert (site.load(), site.ids()) == ((1, 1), [1, 2])


def test_an_export_into_a_folder_with_other_files_stops(site):
    site.sql("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1), (2)")
    site.write("out/data_factory.csv", "id\n1\n")
    site.export({"cursor": "id"}, {"format": "csv"})
    follow(site, site.failure(), "--set", VALUE="1")
    assert site.load() == (1, 1)


def test_converted_files_follow_their_renamed_folder(tmp_path, sqlite_url):
    with Site(tmp_path, sqlite_url) as site:
        site.write("in/a.csv", "id\n1\n")
        site.convert()
        site.load()
        site.rename("out", "typed")
        site.write("in/a.csv", "id\n1\n2\n")
        site.convert(sink={"path": "typed/"})
        follow(site, site.failure(), "--carry-over")
        assert site.load() == (1, 2)
        assert (list(site.output("typed/")), site.output()) == (["typed/a.parquet"], {})


def test_converted_files_are_not_written_over_in_another_format(tmp_path, sqlite_url):
    with Site(tmp_path, sqlite_url) as site:
        site.write("in/a.csv", "id\n1\n")
        site.convert(sink={"format": "csv"})
        site.load()
        site.write("in/a.csv", "id\n1\n2\n")
        site.convert()
        message = site.failure()
        assert "give the sink a new path" in message and "--carry-over" not in message
        assert lakeload("state", "orders", "--carry-over", "--yes", project=site).code == 2
        site.convert(sink={"path": "typed/"})
        assert site.load() == (1, 2)
        assert (list(site.output("typed/")), site.output()) == (
            ["typed/a.parquet"],
            {"out/a.csv": b'"id"\n1\n'},
        )
