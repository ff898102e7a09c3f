"""Content that an upsert has loaded before does not undo newer rows when it comes back."""

import pytest

from tests.support.command import advised, follow

UPSERT = {"mode": "upsert", "key": "id"}
APPEND = {"on_overwrite": "append"}


def deliver(project, *files):
    for path, rows in files:
        project.write(path, f"id,v\n{rows}")
        project.load()


@pytest.mark.parametrize("junk", ["", "\n", "id,v\n"])
def test_a_file_that_is_restored_after_junk_keeps_its_place(embedded, junk):
    embedded.configure(source=APPEND, sink=UPSERT)
    deliver(embedded, ("a.csv", "1,old\n2,old\n"), ("b.csv", "1,new\n"))
    for _ in range(2):
        embedded.write("a.csv", junk)
        embedded.run()
        deliver(embedded, ("a.csv", "1,old\n2,old\n"))
        assert (embedded.load(), embedded.rows()) == ((0, 0), [(1, "new"), (2, "old")])


@pytest.mark.parametrize(("advice", "value"), [("skip", "new"), ("backfill", "old"), ("duplicates", "old")])
def test_content_that_returns_after_other_rows_is_held_if_it_may_undo_another_file(embedded, advice, value):
    embedded.configure(source=APPEND, sink=UPSERT)
    deliver(embedded, ("a.csv", "1,old\n"), ("b.csv", "1,new\n"), ("a.csv", "9,junk\n"))
    embedded.write("a.csv", "id,v\n1,old\n")
    reason = embedded.set_aside()["a.csv"]
    assert embedded.rows() == [(1, "new"), (9, "junk")]
    if advice == "duplicates":
        embedded.configure(source=APPEND | advised(reason, advice), sink=UPSERT)
    else:
        follow(embedded, reason, advice, PATH="a.csv")
    assert (embedded.set_aside(), embedded.rows()) == ({}, [(1, value), (9, "junk")])


@pytest.mark.parametrize("versions", ["ABABA", "AB-A"])
def test_a_daily_file_that_returns_to_an_earlier_state_ends_in_it(embedded, versions):
    embedded.configure(source=APPEND, sink=UPSERT)
    deliver(embedded, ("first.csv", "1,first\n2,first\n"))
    deliver(embedded, *(("daily.csv", "" if each == "-" else f"1,{each}\n") for each in versions))
    assert embedded.rows() == [(1, "A"), (2, "first")]


def test_with_order_by_a_file_is_not_held_once_the_link_that_was_loaded_for_it_is_gone(embedded):
    embedded.configure(sink=UPSERT | {"order_by": "v"})
    deliver(embedded, ("s3_latest.csv", "1,1\n2,1\n"), ("s2.csv", "1,2\n"))
    embedded.write("s1.csv", "id,v\n1,1\n2,1\n")
    embedded.run()
    embedded.delete("s3_latest.csv")
    assert (embedded.set_aside(), embedded.rows()) == ({}, [(1, 2), (2, 1)])
