"""azd's hook that installs the app's dependencies for Azure, from any system.

Azure would give its own installation 60 seconds, which is too few to count on.
"""

import compileall
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from py_compile import PycInvalidationMode

PYTHON = (3, 15)  # as in modules/app.bicep
PACKAGES = Path(".python_packages/lib/site-packages")  # where the worker looks
_GLIBC = 36  # 2.36, as in Debian 12; Azure's images for this Python are no older
_VERSION = ".".join(map(str, PYTHON))


def install() -> int:
    # pip takes only the tags that are spelt out.
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(5, _GLIBC + 1))]
    options = [f"--platform={tag}_x86_64" for tag in tags]
    options += [f"--python-version={_VERSION}", "--implementation=cp", "--only-binary=:all:", "--no-deps"]
    options += ["--no-compile", "--quiet", "--disable-pip-version-check", f"--target={PACKAGES}"]
    if PACKAGES.exists():
        shutil.rmtree(PACKAGES)
    with tempfile.TemporaryDirectory() as folder:  # this environment may have no pip
        venv.create(folder, with_pip=True, symlinks=sys.platform != "win32")
        python = Path(folder, "Scripts" if sys.platform == "win32" else "bin", "python")
        return subprocess.run([python, "-m", "pip", "install", *options, "-r", "requirements.txt"]).returncode


def add_bytecode() -> None:
    """The app's folder is read-only, so each new instance would compile all that it imports.

    By hash, since a zip file does not keep exact times. Ours is checked, so that an edit is never missed.
    """
    modes = {PACKAGES: PycInvalidationMode.UNCHECKED_HASH, Path("shared"): PycInvalidationMode.CHECKED_HASH}
    for folder, mode in modes.items():
        compileall.compile_dir(folder, force=True, quiet=2, invalidation_mode=mode)


def main() -> int:
    if sys.version_info[:2] != PYTHON:  # bytecode serves one version, and pip reads markers by its own
        print(f"Deploying needs Python {_VERSION}; install lakeload in that", file=sys.stderr)
        return 1
    if failure := install():
        return failure
    add_bytecode()
    return 0


if __name__ == "__main__":
    sys.exit(main())
