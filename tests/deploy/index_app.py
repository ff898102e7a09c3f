"""A program that prints each function's bindings, as the host would get them from a folder and settings."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

lazy from shared.common.credentials import use_credential

SUPPORT = Path(__file__).parents[1] / "support"


def index(directory, settings, python=sys.executable):
    """In a process whose whole environment is `settings`."""
    done = subprocess.run(
        [python, "-P", __file__], cwd=directory, env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


if __name__ == "__main__":
    sys.path.append(str(Path.cwd()))
    use_credential(object())  # indexing signs in to nothing
    worker = runpy.run_path(str(SUPPORT / "worker.py"))["Worker"](Path.cwd())
    print(json.dumps({name: function.bindings for name, function in worker.functions.items()}))
