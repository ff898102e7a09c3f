"""A file is its content: what was loaded under another path is a move or a duplicate, for every sink."""

import gzip
import io
import zipfile
from compression import zstd
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from shared.sinks.lake.file_load import FileJob
from shared.sinks.table.files.load import UnitLoad
from shared.sources.files import contents
from shared.storage.folder import FolderLake
from tests.sources.files.any_sink import AnySink, csv
from tests.sources.files.events import on_event
from tests.support.command import advised, follow, lakeload
from tests.support.interleaving import before

UPSERT = {"mode": "upsert", "key": "id"}


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.csv", data)
    return packed.getvalue()


PACKERS = {"gz": gzip.compress, "zst": zstd.compress, "zip": zipped}


@pytest.mark.parametrize("in_one_run", [False, True])
def test_a_file_that_is_sent_again_under_another_name_is_held(site, any_size, in_one_run):
    (site.write if in_one_run else site.given)("in/a.csv", csv(1, 2))
    site.write("in/a (1).csv", csv(1, 2))
    assert "the same content as in/a.csv" in site.set_aside()["in/a (1).csv"]
    assert (list(site.set_aside()), site.loaded()) == (["in/a (1).csv"], [1, 2])


@pytest.mark.parametrize(
    ("advice", "loaded"), [("skip", [1]), ("backfill", [1, 1]), ("delete", [1]), ("option", [1])]
)
def test_each_advice_ends_the_hold_of_a_duplicate(site, advice, loaded):
    site.given("in/a.csv", csv(1))
    site.write("in/b.csv", csv(1))
    reason = site.set_aside()["in/b.csv"]
    if advice == "delete":
        site.delete("in/b.csv")
    elif advice == "option":
        site.set_up(**advised(reason, "duplicates"))
    else:
        follow(site, reason, advice, PATH="in/b.csv")
    assert (site.load(), site.loaded(), site.is_sound()) == ((0, 0), loaded, True)


@pytest.mark.parametrize(("original", "copy"), [("a.csv", "b.csv"), ("2027-01-01.csv", "2027-01-02.csv")])
def test_a_skipped_duplicate_stays_skipped_when_it_is_compressed_and_archived(site, original, copy):
    site.given(f"in/{original}", csv(1))
    site.write(path := f"in/{copy}", csv(1))
    follow(site, site.set_aside()[path], "skip", PATH=path)
    for moved in (f"in/{copy}.gz", f"in/archive/{copy}.gz"):
        site.write(moved, gzip.compress(csv(1).encode()))
        site.delete(path)
        path = moved
        assert (site.load(), site.is_sound()) == ((0, 0), True)
    site.write("in/c.csv", csv(1))
    assert (list(site.set_aside()), site.loaded()) == (["in/c.csv"], [1])


def test_a_skipped_duplicate_stays_skipped_when_its_original_is_corrected(site):
    site.set_up(on_overwrite="replace")
    site.given("in/a.csv", csv(1))
    site.write("in/b.csv", csv(1))
    follow(site, site.set_aside()["in/b.csv"], "skip", PATH="in/b.csv")
    site.given("in/a.csv", csv(2))
    assert site.loaded() == [2]


def test_a_backfill_of_a_range_leaves_duplicates_out(site):
    site.set_up(duplicates="skip")
    site.given("in/a.csv", csv(1))
    site.given("in/b.csv", csv(1))
    assert lakeload("backfill", "orders", "--from", "2020-01-01", "--yes", project=site).code == 0
    assert site.loaded() == [1]


def test_duplicates_load_takes_each_copy_and_still_follows_a_move(site):
    site.set_up(duplicates="load")
    site.given("in/day1.csv", csv(1))
    site.given("in/day2.csv", csv(1))
    site.rename("in/day1.csv", "in/archive/day1.csv")
    assert site.load() == (0, 0)
    site.delete("in/day2.csv")
    site.given("in/day3.csv", csv(1))
    assert site.loaded() == [1, 1, 1]


@pytest.mark.parametrize("extension", PACKERS)
def test_a_file_that_is_compressed_and_unpacked_again_loads_once(site, any_size, extension):
    site.given("in/a.csv", csv(1, 2))
    site.write(f"in/a.csv.{extension}", PACKERS[extension](csv(1, 2).encode()))
    site.delete("in/a.csv")
    assert (site.load(), site.is_sound()) == ((0, 0), True)
    site.write("in/a.csv", csv(1, 2))
    site.delete(f"in/a.csv.{extension}")
    assert (site.load(), site.loaded()) == ((0, 0), [1, 2])


@pytest.mark.parametrize("extension", PACKERS)
def test_a_compressed_file_is_known_by_what_it_holds(site, any_size, extension):
    site.given(f"in/a.csv.{extension}", PACKERS[extension](csv(1, 2).encode()))
    site.write("in/b.csv", csv(1, 2))
    assert (list(site.set_aside()), site.loaded()) == (["in/b.csv"], [1, 2])


def test_a_file_that_is_compressed_anew_is_unchanged(site):
    site.given("in/a.csv.gz", gzip.compress(csv(1).encode(), mtime=1))
    site.write("in/a.csv.gz", gzip.compress(csv(1).encode(), mtime=2))
    assert (site.load(), site.is_sound()) == ((0, 0), True)


@pytest.mark.parametrize("duplicates", [None, "skip"])
@pytest.mark.parametrize("on_overwrite", [None, "replace"])
def test_a_link_to_the_latest_file_doubles_and_loses_nothing(site, duplicates, on_overwrite):
    site.set_up(duplicates=duplicates, on_overwrite=on_overwrite)
    link = site.inbox / "in/latest.csv"
    for day in (1, 2, 3):
        site.write(f"in/orders_{day}.csv", csv(day))
        link.unlink(missing_ok=True)
        link.symlink_to(f"orders_{day}.csv")
        assert len(site.set_aside()) == (0 if duplicates else 1)
        assert site.loaded() == list(range(1, day + 1))


def test_a_copy_to_the_archive_is_held_until_the_original_is_deleted(blobs):
    blobs.given("in/a.csv", csv(1))
    blobs.write("in/archive/a.csv", csv(1))
    assert list(blobs.set_aside()) == ["in/archive/a.csv"]
    blobs.delete("in/a.csv")
    assert (blobs.load(), blobs.loaded(), blobs.is_sound()) == ((0, 0), [1], True)


@pytest.mark.parametrize(("rows", "ending"), [(1, "\n"), (1, ""), (7, "\n"), (63, ""), (20_000, "\n")])
def test_a_file_that_is_moved_and_grown_gives_just_its_new_rows(site, any_size, rows, ending):
    first = csv(*range(rows)).rstrip() + ending
    site.given("in/a.csv", first)
    site.delete("in/a.csv")
    site.given("in/b.csv", first + "\n"[len(ending) :] + "-1\n" * 70)
    assert site.loaded() == [-1] * 70 + list(range(rows))


def test_it_is_found_however_many_later_files_begin_alike(site):
    site.given("in/a.csv", csv(0, 1))
    for number in range(2, 62):
        site.write(f"in/{number}.csv", csv(0, number))
    site.load()
    site.delete("in/a.csv")
    site.given("in/b.csv", csv(0, 1, 62))
    assert site.loaded() == [0] * 61 + list(range(1, 63))


@pytest.mark.parametrize("on_overwrite", [None, "append", "replace"])
@pytest.mark.parametrize("seen_first", ["both", "the copy", "the successor"])
def test_a_log_that_is_rotated_by_copy_loads_once(blobs, on_overwrite, seen_first):
    blobs.set_up(on_overwrite=on_overwrite)
    blobs.given("in/log.csv", csv(1))
    blobs.write("in/log.1.csv.gz", gzip.compress(csv(1, 2).encode()))
    if seen_first == "the copy":
        assert list(blobs.set_aside()) == ["in/log.1.csv.gz"]
    blobs.write("in/log.csv", csv(3))
    if seen_first == "the successor":
        on_event(blobs, "in/log.csv")
    blobs.load()
    assert (blobs.loaded(), blobs.is_sound()) == ([1, 2, 3], True)


def test_a_copy_stays_a_duplicate_while_its_original_grows(site):
    site.given("in/a.csv", csv(1))
    site.write("in/b.csv", csv(1))
    for ids in ([1], [1, 2], [1, 2, 3]):
        site.write("in/a.csv", csv(*ids))
        assert (list(site.set_aside()), site.loaded()) == (["in/b.csv"], ids)


def test_a_move_that_was_seen_half_way_doubles_nothing(site):
    site.given("in/a.csv", csv(1, 2, 3))
    site.given("in/b.csv", csv(1))
    site.delete("in/a.csv")
    site.given("in/b.csv", csv(1, 2, 3))
    assert site.loaded() == [1, 2, 3]


def test_with_duplicates_skip_a_longer_copy_gives_just_its_new_rows(site):
    site.set_up(duplicates="skip")
    for day in (1, 2, 3):
        site.given(f"in/{day}.csv", csv(*range(day)))
    assert (site.load(), site.loaded()) == ((0, 0), [0, 1, 2])


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"extra_columns": {"day": "{date}"}},
        {"extra_columns": {"day": {"match": r"-(\d+)/"}}},
        {"files": "in/{date}/*.csv"},
    ],
)
def test_an_unchanged_daily_file_loads_where_its_path_gives_another_value(site, options, is_deleted):
    site.set_up(**options)
    site.given("in/2026-01-01/rates.csv", csv(1))
    if is_deleted:
        site.delete("in/2026-01-01/rates.csv")
    site.given("in/2026-01-02/rates.csv", csv(1))
    site.write("in/2026-01-02/rates (1).csv", csv(1))
    assert (list(site.set_aside()), site.loaded()) == (["in/2026-01-02/rates (1).csv"], [1, 1])


@pytest.mark.parametrize("ids", [[1], [1, 2]])
@pytest.mark.parametrize("purged", ["before", "after"])
def test_a_file_of_another_date_is_held_though_its_original_is_purged(site, any_size, purged, ids):
    site.given("in/s_2027-01-01.csv", csv(1))
    site.write("in/s_2027-01-02.csv", csv(*ids))
    if purged == "after":
        site.run()
    site.delete("in/s_2027-01-01.csv")
    assert (list(site.set_aside()), site.loaded()) == (["in/s_2027-01-02.csv"], [1])


@pytest.mark.parametrize(
    ("advice", "ids", "loaded"),
    [
        ("duplicates: load", [1, 2], [1, 1, 2]),
        ('extra_columns: {file_date: "{date}"}', [1], [1, 1]),
        ("duplicates: skip", [1], [1]),
        ("duplicates: skip", [1, 2], [1, 2]),
        ("backfill", [1], [1, 1]),
        ("lakeload skip", [1], [1]),
    ],
)
def test_each_advice_ends_the_hold_of_a_file_of_another_date(site, advice, ids, loaded):
    site.given("in/2027/01/01/s.csv", csv(1))
    site.delete("in/2027/01/01/s.csv")
    site.write(path := "in/2027/01/02/s.csv", csv(*ids))
    reason = site.set_aside()[path]
    assert advice in reason
    if ":" in advice:
        site.set_up(**yaml.safe_load(advice))
    else:
        follow(site, reason, advice.split()[-1], PATH=path)
    assert (site.set_aside(), site.loaded()) == ({}, loaded)


@pytest.mark.parametrize("path", ["in/done/2027-01-09/s_20270101.csv", "in/done/s.csv"])
def test_a_dated_file_still_moves_to_a_path_with_its_date_or_with_none(site, path):
    site.given("in/s_2027-01-01.csv", csv(1))
    site.delete("in/s_2027-01-01.csv")
    site.given(path, csv(1))
    assert site.loaded() == [1]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_upsert_loads_each_dated_snapshot(embedded, is_deleted):
    embedded.configure(sink=UPSERT)
    for day, value in enumerate("AABA", 1):
        embedded.write(path := f"s_2027-01-0{day}.csv", f"id,v\n1,{value}\n")
        assert (embedded.load()[0], embedded.rows()) == (1, [(1, value)])
        if is_deleted:
            embedded.delete(path)


def test_files_without_rows_are_no_duplicates(site):
    for number in range(9):
        site.write(f"in/{number}.csv", "id\n" * (number % 3 > 0))
    site.given("in/rows.csv", csv(1))
    site.given("in/later.csv", "id\n")
    assert site.loaded() == [1]


def test_a_name_that_comes_again_with_new_rows_is_held_and_the_first_advice_deletes_nothing(site):
    site.given("in/orders.csv", csv(1, 2))
    site.rename("in/orders.csv", "done/orders.csv")
    site.load()
    site.write("in/orders.csv", csv(3))
    reason = site.set_aside()["in/orders.csv"]
    assert "keeps its earlier rows (2)" in reason and "deletes the earlier rows" in reason
    site.set_up(**advised(reason, "on_overwrite"))
    assert (site.load(), site.loaded()) == ((1, 1), [1, 2, 3])


def test_a_correction_that_is_renamed_over_a_file_takes_the_place_of_its_rows(site):
    site.set_up(on_overwrite="replace")
    site.given("in/a.csv", csv(1))
    site.given("in/corrected.csv", csv(2))
    site.rename("in/corrected.csv", "in/a.csv")
    assert (site.load(), site.loaded()) == ((0, 0), [2])


def test_rows_that_are_found_by_their_path_follow_a_rotated_log(embedded):
    embedded.sql("CREATE TABLE orders (id int, path text)")
    embedded.configure(source={"on_overwrite": "replace"}, extra_columns={"path": "{path}"})
    embedded.write("a.csv", csv(1))
    embedded.load()
    embedded.rename("a.csv", "b.csv")
    for id in (2, 3):
        embedded.write("a.csv", csv(id))
        embedded.load()
        assert embedded.rows() == [(1, "b.csv"), (id, "a.csv")]


def deliver(project, **files):
    for name, value in files.items():
        project.write(f"{name}.csv", f"id,v\n1,{value}\n")
        project.load()


def test_an_old_file_that_is_archived_does_not_undo_a_newer_one(project):
    project.configure(sink=UPSERT)
    deliver(project, **{"1": "old", "2": "new"})
    project.write("archive/1_done.csv", "id,v\n1,old\n")
    assert list(project.set_aside()) == ["archive/1_done.csv"]
    project.delete("1.csv")
    assert (project.load(), project.rows()) == ((0, 0), [(1, "new")])


def test_an_upsert_passes_a_copy_of_the_newest_file(project):
    project.configure(sink=UPSERT)
    deliver(project, day1="old", day2="new", **{"day2 (1)": "new"}, day3="new")
    assert project.rows() == [(1, "new")]


def test_an_upsert_passes_an_unchanged_file_whose_keys_no_other_has_taken(embedded):
    embedded.configure(sink=UPSERT)
    for day in (1, 2):
        embedded.write(f"north{day}.csv", csv(1))
        embedded.write(f"south{day}.csv", csv(2))
        embedded.load()
    assert embedded.rows() == [(1,), (2,)]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_snapshot_that_returns_to_an_earlier_state_is_not_lost_in_silence(embedded, is_deleted):
    embedded.configure(sink=UPSERT)
    deliver(embedded, day1="A", day2="B")
    if is_deleted:
        embedded.delete("day1.csv")
    embedded.write("day3.csv", "id,v\n1,A\n")
    reason = embedded.set_aside()["day3.csv"]
    assert (list(embedded.set_aside()), embedded.rows()) == (["day3.csv"], [(1, "B")])
    follow(embedded, reason, "backfill", PATH="day3.csv")
    assert (embedded.load(), embedded.rows()) == ((0, 0), [(1, "A")])


def test_an_unchanged_snapshot_wins_over_an_older_one_that_comes_late(embedded):
    embedded.configure(sink=UPSERT)
    for day, value in ((1, "A"), (3, "A"), (2, "B")):
        embedded.write(f"day{day}.csv", f"id,v\n1,{value}\n", f"2026-01-0{day}")
        embedded.load()
    assert embedded.rows() == [(1, "A")]


@pytest.mark.parametrize(("duplicates", "rows"), [(None, 1), ("skip", 1), ("load", 2)])
def test_a_replace_leaves_a_duplicate_out_until_its_original_goes(embedded, any_size, duplicates, rows):
    embedded.configure(source={"duplicates": duplicates}, sink={"mode": "replace"})
    embedded.write("a.csv", csv(1))
    embedded.load()
    embedded.write("a (1).csv", csv(1), "2020-01-01")
    assert list(embedded.set_aside()) == ["a (1).csv"] * (not duplicates)
    assert (embedded.run().files, embedded.rows()) == (0, [(1,)] * rows)
    embedded.delete("a.csv")
    assert (embedded.load(), embedded.rows()) == ((1, 1), [(1,)])


def race(site, step, rival):
    """The rival loads b.csv from start to end, after a.csv has been decided on."""

    def overtake():
        rival()
        with ThreadPoolExecutor(1) as other:
            other.submit(on_event, site, "in/b.csv").result()

    with before(*step, overtake):
        on_event(site, "in/a.csv")
    site.run()


@pytest.mark.parametrize("begins_like_another", [False, True])
@pytest.mark.parametrize("rival", ["copy", "grown"])
@pytest.mark.parametrize("sink", ["sqlite", "postgres", "mysql", "mssql", "lake"])
def test_two_workers_never_both_load_one_content(
    request, tmp_path, any_size, sink, rival, begins_like_another
):
    def change():
        site.write("in/b.csv", csv(0, 1, 2) if rival == "grown" else csv(0, 1))
        if rival == "grown":
            site.delete("in/a.csv")

    with AnySink(tmp_path, request.getfixturevalue(f"{sink.replace('lake', 'sqlite')}_url")) as site:
        site.to_table = sink != "lake"
        site.set_up()
        site.given("in/first.csv", csv(0, 9) if begins_like_another else csv(9, 0))
        site.write("in/a.csv", csv(0, 1))
        race(site, (UnitLoad, "_commit") if site.to_table else (FileJob, "_commit"), change)
        assert site.loaded() == [0, 0, 1, *[2] * (rival == "grown"), 9]


def test_a_unique_key_stops_the_second_of_two_streaming_loads_that_both_saw_no_other(
    tmp_path, postgres_url, monkeypatch
):
    monkeypatch.setattr(contents, "SMALL_FILE", 0)
    with AnySink(tmp_path, postgres_url) as site:
        site.set_up()
        site.given("in/first.csv", csv(0, 9))
        site.write("in/a.csv", csv(0, 1))
        site.write("in/b.csv", csv(0, 1))
        real, rivals = UnitLoad.confirm, ["in/b.csv"]

        def confirm(*arguments, **options):
            real(*arguments, **options)
            if rivals:
                with ThreadPoolExecutor(1) as other:
                    other.submit(on_event, site, rivals.pop()).result()

        monkeypatch.setattr(UnitLoad, "confirm", confirm)
        on_event(site, "in/a.csv")
        assert (list(site.set_aside()), site.loaded()) == (["in/a.csv"], [0, 0, 1, 9])


@pytest.mark.parametrize("extension", ["", ".gz"])
def test_a_large_file_that_only_begins_like_a_loaded_one_is_read_once(
    tmp_path, sqlite_url, monkeypatch, extension
):
    monkeypatch.setattr(contents, "SMALL_FILE", 0)
    real, counts = FolderLake.open, []

    class Counting(io.BufferedReader):
        def read(self, size=-1):
            counts.append(len(data := super().read(size)))
            return data

    with AnySink(tmp_path, sqlite_url) as site:
        site.set_up()
        site.given("in/a.csv", csv(*range(300_000), -1))
        data = csv(*range(300_000), -2, -3).encode()
        site.write(f"in/b.csv{extension}", data := gzip.compress(data, 0) if extension else data)
        monkeypatch.setattr(FolderLake, "open", lambda *given: Counting(real(*given).detach()))
        assert site.load() == (1, 300_002)
        assert len(data) <= sum(counts) < 1.5 * len(data)
