"""Injects faults, or has an operator change things, and holds every sink and mode against a model."""

import argparse
import math
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

lazy from tests.campaign import trial
lazy from tests.campaign.operator import scenarios as operator


def main():
    parser = argparse.ArgumentParser("scripts/campaign", description=__doc__)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--faults", type=int, default=1000, help="the least number in all (1000)")
    kind.add_argument("--changes", type=int, help="make at least this many changes, in place of faults")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--jobs", type=int, default=2, help="scenarios at a time (2)")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    parser.add_argument("only", nargs="*", help="parts of the scenarios' names, such as mysql or lake")
    options = parser.parse_args()
    scenarios = (operator if options.changes else trial).SCENARIOS
    scenarios = [each for each in scenarios if any(part in str(each) for part in options.only or [""])]
    if not os.environ.get("LAKELOAD_TEST_MSSQL"):
        print("SQL Server is not tested: LAKELOAD_TEST_MSSQL names no server")
        scenarios = [each for each in scenarios if "mssql" not in str(each)]
    if not scenarios:
        parser.error("no scenario has such a name")

    print(f"Seed {options.seed}\n")
    started, directory = time.monotonic(), Path(tempfile.mkdtemp(prefix="campaign-"))
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        failed = (_make_changes if options.changes else _inject_faults)(pool, scenarios, options, directory)
    print(f"\nSeed {options.seed} took {time.monotonic() - started:.0f} s")
    if failed:
        sys.exit(f"It failed. The logs are in {directory}")
    print(f"The logs are in {directory}") if options.keep else shutil.rmtree(directory)


def _inject_faults(pool, scenarios, options, directory):
    print(f"{'':34}faults   rows   lost  doubled", flush=True)
    each_gets = math.ceil(options.faults / len(scenarios))
    run = partial(trial.run_trial, seed=options.seed, faults=each_gets, directory=directory)
    verdicts = []
    for scenario, verdict in zip(scenarios, pool.map(run, scenarios), strict=True):
        verdicts.append(verdict)
        _show_faults(scenario, [verdict])
        _show_findings(verdict)
    _show_faults("in all", verdicts)
    print()
    for kind, count in sum((each.faults for each in verdicts), Counter()).most_common():
        print(f"{count:6}  {kind}")
    return any(each.findings for each in verdicts)


def _make_changes(pool, scenarios, options, directory):
    print(f"{'':52}changes  stops", flush=True)
    run = partial(operator.run_scenario, seed=options.seed, directory=directory)
    outcomes, shares = [], operator.shares(scenarios, options.changes)
    for scenario, outcome in zip(scenarios, pool.map(run, scenarios, shares), strict=True):
        outcomes.append(outcome)
        _show_changes(scenario, outcome.changes.total(), outcome.stops.total())
        _show_findings(outcome)
    total = operator.total(outcomes)
    print()
    for kind, count in total.changes.most_common():
        _show_changes(kind, count, total.stops[kind])
    _show_changes(f"in all, with {len(total.findings)} findings", total.changes.total(), total.stops.total())
    return bool(total.findings)


def _show_faults(name, verdicts):
    figures = [(each.faults.total(), each.rows, len(each.lost), len(each.doubled)) for each in verdicts]
    print("{!s:34}{:6}{:7}{:7}{:9}".format(name, *map(sum, zip(*figures, strict=True))), flush=True)


def _show_changes(name, changes, stops):
    print(f"{name!s:52}{changes:7}{stops:7}", flush=True)


def _show_findings(result):
    for finding in result.findings:
        print(f"    {finding}", flush=True)


if __name__ == "__main__":
    main()
