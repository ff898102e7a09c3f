"""A release's flags, of a sequence that failed part of the way. See making/sequence.py."""

from tests.upgrade.commands import assert_old_runs_are_listed, status, succeed

TABLES = ("steps", "copy_dim_city", "copy_dim_shop", "reports")


def tables(site):
    return {name: site.database.rows(name) for name in TABLES}


def test_a_failed_sequence_resumes_with_the_datasets_that_are_flagged(restored, release):
    site = restored("sequence")
    assert_old_runs_are_listed(site, release / "sequence")
    assert status(site)["nightly"]["progress"] == {"datasets": 5, "done": 3, "next": "report"}

    succeed(site, "run", "nightly")

    assert tables(site) == {
        "steps": [("begin",), ("finish",)],
        "copy_dim_city": [("Oslo",)],
        "copy_dim_shop": [("Main Street",)],
        "reports": [(1,)],
    }


def test_the_start_after_that_loads_every_dataset(restored):
    site = restored("sequence")

    succeed(site, "run", "nightly")
    succeed(site, "run", "nightly")

    assert tables(site) == {
        "steps": [("begin",), ("begin",), ("finish",), ("finish",)],
        "copy_dim_city": [("Oslo",), ("Oslo",)],
        "copy_dim_shop": [("Main Street",), ("Main Street",)],
        "reports": [(1,), (2,)],
    }
