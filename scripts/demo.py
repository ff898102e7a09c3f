"""Installs lakeload under .tools/ and runs its demo. It needs Python 3.15 or newer, and nothing else."""

import hashlib
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".tools" / "demo"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")


def run(*command: object) -> None:
    if subprocess.call([str(part) for part in command]) != 0:
        sys.exit("lakeload could not be installed; the cause is shown above.")


def install() -> None:
    inputs = [ROOT / "pyproject.toml", ROOT / "requirements.txt"]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    wanted = f"{ROOT} {sys.version} {digest}".encode()
    stamp = VENV / "installed-from"
    if PYTHON.exists() and stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(
        f"Installing lakeload into {VENV}. This takes a minute or two, the first time only.", file=sys.stderr
    )
    if importlib.util.find_spec("ensurepip"):
        run(sys.executable, "-m", "venv", "--clear", VENV)
        pip = [PYTHON, "-m", "pip"]
    elif importlib.util.find_spec("pip"):
        # Debian and Ubuntu ship the part of venv that installs pip separately.
        run(sys.executable, "-m", "venv", "--clear", "--without-pip", VENV)
        pip = [sys.executable, "-m", "pip", "--python", PYTHON]
    else:
        sys.exit("This Python has no pip. On Debian or Ubuntu, run: sudo apt-get install python3-venv")
    options = ["--quiet", "--disable-pip-version-check", "--no-compile", "--no-deps"]
    run(*pip, "install", *options, "--requirement", ROOT / "requirements.txt", "--editable", ROOT)
    stamp.write_bytes(wanted)


def main() -> int:
    if sys.version_info < (3, 15):  # noqa: UP036 - any Python may be the one that starts this
        sys.exit(f"lakeload needs Python 3.15 or newer, and this is {sys.version.split()[0]}.")
    try:
        install()
        return subprocess.call([str(PROGRAMS / "lakeload"), "demo", *sys.argv[1:]])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
