"""Usage: python -m tests.upgrade.making NAME CHECKOUT PYTHON [FIXTURE...]"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.upgrade.database import DIALECTS
from tests.upgrade.installation import empty_installation, own_account
from tests.upgrade.making import app, files, lakes, rows, sequence
from tests.upgrade.making.release import Release
from tests.upgrade.making.saving import save
from tests.upgrade.restoring import RELEASES

# The app comes first, so that the others fill the wait for its leases.
FIXTURES = {
    "app": (app, "sqlite"),
    "lakes": (lakes, "sqlite"),
    "sequence": (sequence, "sqlite"),
    **{f"files-{dialect}": (files, dialect) for dialect in DIALECTS},
    **{f"rows-{dialect}": (rows, dialect) for dialect in DIALECTS},
}
LEASE_SECONDS = 60


def main(name, checkout, python, *wanted):
    if unknown := set(wanted) - set(FIXTURES):
        sys.exit(f"There is no fixture {min(unknown)}; choose from {', '.join(FIXTURES)}")
    usable_at = 0
    for fixture in wanted or FIXTURES:
        (scenario, dialect), target = FIXTURES[fixture], RELEASES / name / fixture
        if target.exists():
            print(f"{fixture}: kept; delete its folder to make it again")
            continue
        if dialect == "mssql" and not os.environ.get("LAKELOAD_TEST_MSSQL"):
            print(f"{fixture}: left out, since LAKELOAD_TEST_MSSQL names no server")
            continue
        with ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
            account = stack.enter_context(own_account(directory)) if scenario is app else None
            installation = stack.enter_context(empty_installation(directory, dialect, account))
            installation.config_path.write_text(scenario.config(dialect))
            release = Release(Path(checkout), python, installation)
            scenario.make(installation, release)
            save(installation, release, target)
        if account:  # a killed worker's lease in Table Storage ends only with time
            usable_at = time.monotonic() + LEASE_SECONDS
        print(f"{fixture}: written")
    time.sleep(max(usable_at - time.monotonic(), 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
