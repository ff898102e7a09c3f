"""Today's commands, reduced to what the tests compare."""

import json

from tests.support.command import lakeload


def succeed(site, *arguments):
    result = lakeload(*arguments, project=site)
    assert result.code == 0, result.out + result.err
    return result


def run(site, *names):
    """Each pipeline's result and number of rows. One that has failed fails the test."""
    result = lakeload("run", *names, "--json", project=site)
    assert result.out, result.err
    errors = {each["name"]: each["error"] for each in result.json if each["error"]}
    assert not errors, errors
    return {each["name"]: (each["status"], each["rows"]) for each in result.json}


def changes(site, *names):
    """As `run`, without the pipelines that succeeded with no rows."""
    return {name: result for name, result in run(site, *names).items() if result != ("succeeded", 0)}


def status(site, *names):
    """Name few on a slow server, since the command waits only some seconds for all its answers."""
    found = lakeload("status", *names, "--json", project=site).json
    assert not found["unreachable"], found["unreachable"]
    return {each["name"]: each for each in found["pipelines"]}


def set_aside(site, *names):
    """The reason for each file that is held or set aside."""
    found = status(site, *names).values()
    return {file["path"]: file["reason"] for each in found for file in each["set_aside"]}


def differences(site, *options):
    """All that `verify` finds."""
    audits = lakeload("verify", "--deep", *options, "--json", project=site).json
    return sorted((each["name"], it["kind"], it["path"]) for each in audits for it in each["discrepancies"])


def assert_old_runs_are_listed(site, fixture):
    old = json.loads((fixture / "runs.json").read_bytes())
    listed = {each["id"]: each for each in succeed(site, "runs", "--limit", 1000, "--json").json}
    for each in old:
        assert each.items() <= listed[each["id"]].items(), (each, listed[each["id"]])
