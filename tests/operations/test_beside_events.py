"""A load by event holds no lease that an operator's change could wait for, and may commit at any moment."""

import math
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from shared.common.errors import LakeloadError
from shared.control.store import Store
from shared.databases.postgresql.session import PostgresSession
from shared.operations import state
from shared.operations.state import backfill
from shared.sinks.lake.outbox import Outbox
from shared.sinks.table.files.load import UnitLoad
from shared.triggers.arrivals.load import ArrivalLoad
from tests.sinks.lake.conftest import Crash
from tests.support.command import lakeload
from tests.support.interleaving import before
from tests.support.project import Project
from tests.support.site import Site

AGAIN = "Run the command again"


def on_event(project, path):
    ArrivalLoad(project.workspace, "orders", [path], print, print).run(math.inf)


def arrive(project, path, content):
    project.write(path, content)
    on_event(project, path)


def is_sound(project):
    return lakeload("verify", "--deep", project=project).code == 0


@pytest.mark.parametrize("ours", [True, False])
def test_a_reset_does_not_forget_a_file_that_arrived_after_it_was_proposed(project, ours):
    if not ours:
        project.sql("CREATE TABLE orders (id int)")
    arrive(project, "a.csv", "id\n1\n")
    project.sql("DELETE FROM orders")
    proposal = state.reset(project.workspace, "orders")
    arrive(project, "b.csv", "id\n2\n")
    with pytest.raises(LakeloadError, match=AGAIN):
        proposal.apply()
    project.load()
    assert project.rows() == [(2,)]


@pytest.mark.parametrize("deletes_before", range(5))
def test_a_load_that_commits_within_a_reset_is_noticed(tmp_path, postgres_url, deletes_before):
    with Project(tmp_path, postgres_url) as project:
        arrive(project, "a.csv", "id\n1\n")
        project.sql("DELETE FROM orders")
        proposal, execute, deletes = state.reset(project.workspace, "orders"), PostgresSession.execute, []

        def interleaved(session, sql, *rest):
            if sql.startswith("DELETE"):
                deletes.append(sql)
                if len(deletes) == deletes_before + 1:
                    with ThreadPoolExecutor(1) as other:
                        other.submit(arrive, project, "b.csv", "id\n2\n").result()
            return execute(session, sql, *rest)

        with patch.object(PostgresSession, "execute", interleaved), pytest.raises(LakeloadError, match=AGAIN):
            proposal.apply()
        project.load()
        assert project.rows() == [(2,)]


def test_a_load_that_a_reset_overtakes_keeps_its_file(project):
    project.configure(source={"start_from": "2020-01-01"})
    project.load()
    project.write("old.csv", "id\n1\n", modified="2019-01-01")
    with before(UnitLoad, "_commit", lambda: state.reset(project.workspace, "orders").apply()):
        on_event(project, "old.csv")
    project.load()
    assert (project.rows(), is_sound(project)) == ([(1,)], True)


@pytest.mark.parametrize("change", ["forget", "backfill"])
def test_a_change_to_a_file_gives_way_to_a_load_of_its_tail(project, change):
    arrive(project, "a.csv", "id\n1\n")
    project.sql("DELETE FROM orders")
    if change == "forget":
        proposal = state.forget(project.workspace, "orders", ["a.csv"])
    else:
        proposal = backfill(project.workspace, "orders", None, None)
    arrive(project, "a.csv", "id\n1\n2\n")
    with pytest.raises(LakeloadError, match=AGAIN):
        proposal.apply()
    backfill(project.workspace, "orders", None, None).apply()
    assert (project.rows(), is_sound(project)) == ([(1,), (2,)], True)


def test_a_load_of_a_tail_gives_way_to_a_backfill(project):
    arrive(project, "a.csv", "id\n1\n")
    with before(UnitLoad, "_commit", lambda: backfill(project.workspace, "orders", None, None).apply()):
        arrive(project, "a.csv", "id\n1\n2\n")
    assert (project.rows(), is_sound(project)) == ([(1,), (2,)], True)


@pytest.mark.parametrize("change", [state.reset, lambda *named: state.forget(*named, ["in/a.csv"])])
def test_a_lake_sink_does_not_forget_what_it_wrote_after_the_proposal(site, change):
    site.convert()
    arrive(site, "in/a.csv", "id\n1\n")
    proposal = change(site.workspace, "orders")
    arrive(site, "in/a.csv", "id\n1\n2\n")
    with pytest.raises(LakeloadError, match=AGAIN):
        proposal.apply()
    assert (site.load(), site.ids()) == ((0, 0), [1, 2])


def test_a_lake_sinks_reset_leaves_a_pending_commit_whole(site):
    site.convert()

    def reset():
        with pytest.raises(LakeloadError, match=AGAIN):
            state.reset(site.workspace, "orders").apply()

    with before(Outbox, "_settle", reset):
        arrive(site, "in/a.csv", "id\n1\n")
    assert (site.load(), site.ids()) == ((0, 0), [1])


@pytest.fixture
def past_start_from(tmp_path, sqlite_url):
    """A lake sink that has converted one file, and left out one that is older than start_from."""
    with Site(tmp_path, sqlite_url) as site:
        site.write("in/a.csv", "id\n1\n", modified="2019-01-01")
        site.write("in/b.csv", "id\n2\n")
        site.convert({"start_from": "2020-01-01"})
        site.load()
        yield site


@pytest.mark.parametrize("deletes_before", range(3))
def test_a_lake_sinks_reset_that_dies_midway_still_leaves_older_files_out(past_start_from, deletes_before):
    site, delete, deleted = past_start_from, Store.delete, []

    def dying(store, partition, *rest):
        if partition == site.driver.ledger.outbox.partition:
            if len(deleted) == deletes_before:
                raise Crash
            deleted.append(rest)
        delete(store, partition, *rest)

    with patch.object(Store, "delete", dying), pytest.raises(Crash):
        state.reset(site.workspace, "orders").apply()
    site.load()
    assert site.ids() == [2]


def test_a_load_that_begins_within_a_lake_sinks_reset_still_leaves_older_files_out(past_start_from):
    site = past_start_from
    with before(Store, "delete", lambda: arrive(site, "in/c.csv", "id\n3\n")):
        state.reset(site.workspace, "orders").apply()
    site.load()
    assert site.ids() == [2, 3]
