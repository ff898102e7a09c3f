"""Injects faults into every sink and mode, and counts the rows that are lost or doubled."""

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

from tests.campaign.trial import SCENARIOS, run_trial


def main():
    parser = argparse.ArgumentParser("scripts/campaign", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="the least number in all (1000)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--jobs", type=int, default=2, help="scenarios at a time (2)")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    parser.add_argument("only", nargs="*", help="parts of the scenarios' names, such as files-mysql or lake")
    options = parser.parse_args()
    scenarios = [each for each in SCENARIOS if any(part in str(each) for part in options.only or [""])]
    if not os.environ.get("LAKELOAD_TEST_MSSQL"):
        print("SQL Server is not tested: LAKELOAD_TEST_MSSQL names no server")
        scenarios = [each for each in scenarios if each.sink != "mssql"]
    if not scenarios:
        parser.error("no scenario has such a name")

    print(f"Seed {options.seed}\n\n{'':34}faults   rows   lost  doubled", flush=True)
    started, directory = time.monotonic(), Path(tempfile.mkdtemp(prefix="campaign-"))
    each_gets = math.ceil(options.faults / len(scenarios))
    trial = partial(run_trial, seed=options.seed, faults=each_gets, directory=directory)
    verdicts = []
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for scenario, verdict in zip(scenarios, pool.map(trial, scenarios), strict=True):
            verdicts.append(verdict)
            _show(scenario, [verdict])
            for finding in verdict.findings:
                print(f"    {finding}", flush=True)
    _show("in all", verdicts)
    print()
    for kind, count in sum((each.faults for each in verdicts), Counter()).most_common():
        print(f"{count:6}  {kind}")
    print(f"\nSeed {options.seed} took {time.monotonic() - started:.0f} s")
    if any(each.findings for each in verdicts):
        sys.exit(f"It failed. The logs are in {directory}")
    print(f"The logs are in {directory}") if options.keep else shutil.rmtree(directory)


def _show(name, verdicts):
    figures = [(each.faults.total(), each.rows, len(each.lost), len(each.doubled)) for each in verdicts]
    print("{!s:34}{:6}{:7}{:7}{:9}".format(name, *map(sum, zip(*figures, strict=True))), flush=True)


if __name__ == "__main__":
    main()
